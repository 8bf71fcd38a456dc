#pragma once

#include "probe.hpp"

#include <memory>

namespace conform {

/// An RPC call that is cut around the data of one opaque argument.
struct split_call {
    /// The words up to and with the opaque's length.
    words before;
    blob data;
    words after = {};

    [[nodiscard]] std::size_t position() const noexcept { return 4 * before.size(); }
    [[nodiscard]] words reduced() const { return before + after; }
    [[nodiscard]] words whole() const { return before + to_words(data) + after; }
};

/// Cuts a call around the opaque whose length word is at `index`.
inline split_call split_at(const words& call, std::size_t index) {
    const std::size_t data_words = (std::size_t{call.at(index)} + 3) / 4;
    return {part(call, 0, index + 1), slice(to_bytes(part(call, index + 1, data_words)), 0, call[index]),
            part(call, index + 1 + data_words)};
}

/// At most `limit`, and with the pad that `size` has.
inline std::uint32_t within(std::uint32_t size, std::uint32_t limit) noexcept {
    return size <= limit || limit < 4 ? std::min(size, limit) : limit - (limit - size) % 4;
}

/// How much a READ that may be short must have brought, given the word in which it says so, if it has one.
inline std::uint32_t as_said(const words& said, std::uint32_t asked) noexcept {
    return !said.empty() && said[0] > 0 ? std::min(said[0], asked) : asked;
}

/// A program that moves data, with an eligible argument in one procedure and an eligible result in another.
class service {
public:
    /// The most that store() and fetch() move.
    static constexpr std::uint32_t max_bytes = 64 * 1024;
    /// What fetch_in_vain() asks for.
    static constexpr std::uint32_t vain_bytes = 8000;

    virtual ~service() = default;

    /// It cuts `data` to what the server takes in one call.
    [[nodiscard]] virtual split_call store(probe& link, const blob& data) = 0;
    /// That the call succeeded, and that the server got exactly `data`.
    virtual void expect_stored(probe& link, const answer& got, const blob& data) = 0;
    /// Its results end with the data, which is the start of fetched_data(). It asks for no more than max_fetch_bytes().
    [[nodiscard]] virtual words fetch(probe& link, std::uint32_t count) = 0;
    /// The same, for a call whose chunks are too small for its results, and whose data is not looked at.
    [[nodiscard]] virtual words fetch_in_vain(probe& link) { return fetch(link, vain_bytes); }
    [[nodiscard]] virtual std::uint32_t max_fetch_bytes() const { return max_bytes; }
    /// How much of `count` a fetch must have brought. That is less where the results say so, and the program allows it.
    [[nodiscard]] virtual std::uint32_t fetched_bytes(const words& /*results*/, std::uint32_t count) const {
        return count;
    }
    [[nodiscard]] virtual const blob& fetched_data() const = 0;
    /// Where the length word is in the results of a fetch.
    [[nodiscard]] virtual std::size_t length_index(const words& results) const = 0;
    /// Whether the results are the program's own way to say that the arguments do not decode.
    [[nodiscard]] virtual bool is_bad_xdr(const words& /*results*/) const { return false; }
    /// A call that would succeed, and whose opaque is not eligible.
    [[nodiscard]] virtual split_call not_eligible(probe& link) = 0;
    /// The RPC header of a call to that procedure, with a fresh XID.
    [[nodiscard]] virtual words call(probe& link, std::uint32_t procedure) const = 0;
};

std::unique_ptr<service> make_ping_service();

/// What has been prepared on an NFSv3 server.
struct nfs_files {
    words credential;
    blob folder;
    /// A file to write to, and one that holds `data`.
    blob written;
    blob read;
    blob data;
    /// FSINFO's rtmax and wtmax.
    std::uint32_t max_read_bytes = service::max_bytes;
    std::uint32_t max_write_bytes = service::max_bytes;
};

/// The names that the checks may leave in the folder.
inline constexpr const char* link_name = "link";
inline constexpr const char* written_name = "written";
inline constexpr const char* read_name = "read";

std::unique_ptr<service> make_nfs_service(nfs_files files);

}  // namespace conform
