#pragma once

#include "service.hpp"

#include <string_view>

namespace conform {

/// What a check has to work with. Each of its functions skips the check if there is no such thing.
struct subject {
    [[nodiscard]] service& data() const {
        if (!mover) { throw skipped{"it needs a ping server, or --export"}; }
        return *mover;
    }
    /// For a check that means nothing with less.
    [[nodiscard]] service& data_of(std::uint32_t count) const {
        if (data().max_fetch_bytes() < count) { throw skipped{"it needs an rtmax of " + std::to_string(count)}; }
        return *mover;
    }
    [[nodiscard]] service& ping() const {
        if (!mover || files) { throw skipped{"it needs a ping server"}; }
        return *mover;
    }
    [[nodiscard]] const nfs_files& nfs() const {
        if (!files) { throw skipped{"it needs --export"}; }
        return *files;
    }

    target& server;
    std::unique_ptr<service> mover = {};
    std::optional<nfs_files> files = {};
};

enum class strength : std::uint8_t { must, should };

struct check {
    std::string_view name;
    strength level;
    std::string_view section;
    std::string_view requirement;
    /// Throws `mismatch` or `skipped`.
    void (*run)(const subject&);
};

std::vector<check> header_checks();
std::vector<check> connection_checks();
std::vector<check> read_checks();
std::vector<check> write_checks();
std::vector<check> backchannel_checks();

inline constexpr std::uint32_t garbage_args = 4;

/// That the results of a fetch are whole, or that they end with the length word if `placed` has the data.
inline void expect_fetched(const probe& link, const service& mover, const answer& got, std::uint32_t asked,
                           const std::optional<blob>& placed = {}) {
    const std::uint32_t count = mover.fetched_bytes(got.results(), asked);
    const blob wanted(mover.fetched_data().begin(), mover.fetched_data().begin() + count);
    const words rest = part(got.results(), mover.length_index(got.results()));
    link.expect(got.is_success() && rest == (placed ? words{count} : opaque(wanted)),
                placed ? "results that end with the length word, and with no data or pad"
                       : "results with the data and its pad");
    link.expect(!placed || *placed == wanted, "the data in the chunk, as long as the echo says");
}

}  // namespace conform
