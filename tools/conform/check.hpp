#pragma once

#include "nfs4/files.hpp"
#include "rpcsec/settings.hpp"
#include "service.hpp"

#include <string_view>

namespace conform {

/// What a check has to work with. Each of its functions skips the check if there is no such thing.
struct subject {
    [[nodiscard]] service& data() const {
        if (!data_service) { throw skipped{"it needs a ping server, or --export"}; }
        return *data_service;
    }
    /// For a check that means nothing with less.
    [[nodiscard]] service& data_of(std::uint32_t count) const {
        if (data().max_fetch_bytes() < count) { throw skipped{"it needs an rtmax of " + std::to_string(count)}; }
        return *data_service;
    }
    [[nodiscard]] service& ping() const {
        if (!data_service || files || nfs4_files) { throw skipped{"it needs a ping server"}; }
        return *data_service;
    }
    [[nodiscard]] const nfs_files& nfs() const {
        if (!files) { throw skipped{"it needs an NFSv3 --export"}; }
        return *files;
    }
    [[nodiscard]] const nfs4::files& nfs4() const {
        if (!nfs4_files) { throw skipped{"it needs --nfs 4.0 or 4.1"}; }
        return *nfs4_files;
    }
    [[nodiscard]] const nfs4::files& nfs41() const {
        if (!nfs4_files || nfs4_files->caller.minor_version == 0) { throw skipped{"it needs --nfs 4.1"}; }
        return *nfs4_files;
    }
    [[nodiscard]] const rpcsec::settings& kerberos() const {
        if (security.levels.empty()) { throw skipped{"it needs --sec"}; }
        return security;
    }

    target& server;
    std::unique_ptr<service> data_service = {};
    std::optional<nfs_files> files = {};
    std::optional<nfs4::files> nfs4_files = {};
    rpcsec::settings security = {};
};

struct check {
    [[nodiscard]] rule as_rule() const noexcept { return {name, level, section, requirement}; }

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

/// ERR_CHUNK, GARBAGE_ARGS or the end of the connection (RFC 8166, section 4.5.2).
inline bool is_refusal(const std::optional<answer>& got) {
    return !got || got->is_error(err_chunk) || got->status() == garbage_args;
}

/// That the results of a fetch are whole, or that they end with the length word if `placed` has the data.
inline void expect_fetched(const probe& link, const service& data_service, const answer& got, std::uint32_t asked,
                           const std::optional<blob>& placed = {}) {
    const std::uint32_t count = data_service.fetched_bytes(got.results(), asked);
    const blob wanted(data_service.fetched_data().begin(), data_service.fetched_data().begin() + count);
    const words rest = part(got.results(), data_service.length_index(got.results()));
    link.expect(got.is_success() && rest == (placed ? words{count} : opaque(wanted)),
                placed ? "results that end with the length word, and with no data or pad"
                       : "results with the data and its pad");
    link.expect(!placed || *placed == wanted, "the data in the chunk, as long as the echo says");
}

}  // namespace conform
