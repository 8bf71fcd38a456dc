#pragma once

#include "connection.hpp"
#include "payload.hpp"

namespace conform::clients {

inline constexpr std::uint32_t nfs_program = 100003, nfs_version = 3;
inline constexpr std::uint32_t ping_program = 0x20049001, ping_version = 1;

/// The most data that one call or reply moves.
inline constexpr std::uint32_t max_data_bytes = 1 << 20;

/// What a call is to the trials. They spoil only calls that move data or list a directory, so that the calls that
/// steer the client's work, such as those of a mount, always succeed.
enum class call_kind : std::uint8_t { steering, data, listing };

/// A call that has been run, and whose reply is still to be sent.
struct call {
    [[nodiscard]] bool is_work() const noexcept { return kind != call_kind::steering; }
    [[nodiscard]] bool has_write_chunk() const { return !header.writes.empty() && !header.writes.front().empty(); }
    [[nodiscard]] bool has_reply_chunk() const { return header.reply && !header.reply->empty(); }
    /// Those of all its chunks, in the order of the header.
    [[nodiscard]] wire_chunk segments() const {
        wire_chunk all;
        for (const auto& [position, source] : header.reads) { all.push_back(source); }
        for (const wire_chunk& each : header.writes) { all.insert(all.end(), each.begin(), each.end()); }
        if (header.reply) { all.insert(all.end(), header.reply->begin(), header.reply->end()); }
        return all;
    }

    std::shared_ptr<connection> link;
    wire_header header = {};
    /// Of the Send that brought it.
    std::size_t inline_bytes = 0;
    /// The RPC message, with what came in Read chunks. Empty if the connection ended before those were read.
    blob message = {};
    std::uint32_t program = 0;
    std::uint32_t procedure = 0;
    call_kind kind = call_kind::steering;
    payload reply = {};
};

}  // namespace conform::clients
