#pragma once
/// The transport header of RPC-over-RDMA version 1 (RFC 8166, section 4), in words of 4 bytes:
///
///     | XID | version | credits | type | Read list | Write list | Reply chunk | RPC message, if RDMA_MSG
///
///     Read list     for each segment  | 1 | position | segment |               then | 0 |
///     Write list    for each chunk    | 1 | count | segment | segment | ...    then | 0 |
///     Reply chunk   if there is one   | 1 | count | segment | segment | ...    else | 0 |
///     segment                         | handle (an rkey) | length | offset, high | offset, low |

#include "rpcrdma/src/words.hpp"

#include <rpcrdma/reply.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace rpcrdma::detail {

inline constexpr std::uint32_t transport_version = 1;

/// The size of a header with no chunks.
inline constexpr std::size_t min_header_bytes = 28;
inline constexpr std::size_t segment_bytes = 16;
inline constexpr std::size_t read_segment_bytes = 24;
/// What a Write chunk adds to a header before its segments.
inline constexpr std::size_t write_chunk_bytes = 8;
/// The limit on segments and Write chunks together. Linux needs 260 for 1 MiB in single pages.
inline constexpr std::size_t max_header_entries = 1024;

enum class message_type : std::uint32_t { msg = 0, nomsg = 1, msgp = 2, done = 3, error = 4 };
enum class error_type : std::uint32_t { version = 1, chunk = 2 };

struct segment {
    std::uint32_t handle = 0;
    std::uint32_t length = 0;
    std::uint64_t offset = 0;

    bool operator==(const segment&) const = default;
};

struct read_segment {
    std::uint32_t position = 0;
    segment source;

    bool operator==(const read_segment&) const = default;
};

std::uint64_t total_length(std::span<const segment> chunk) noexcept;

/// The three lists, held flat so that a reused object allocates nothing.
struct chunk_lists {
    std::vector<read_segment> reads;
    /// The segments of all Write chunks, and the index at which each chunk ends.
    std::vector<segment> write_segments;
    std::vector<std::uint32_t> write_ends;
    std::vector<segment> reply;
    bool has_reply = false;

    [[nodiscard]] std::size_t write_chunks() const noexcept { return write_ends.size(); }
    [[nodiscard]] std::span<segment> write_chunk(std::size_t index) noexcept {
        return std::span{write_segments}.first(write_ends[index]).subspan(index == 0 ? 0 : write_ends[index - 1]);
    }
    [[nodiscard]] std::span<const segment> write_chunk(std::size_t index) const noexcept {
        return const_cast<chunk_lists&>(*this).write_chunk(index);
    }
    /// Makes a chunk of the segments added since the last.
    void end_write_chunk() { write_ends.push_back(static_cast<std::uint32_t>(write_segments.size())); }

    [[nodiscard]] bool empty() const noexcept { return reads.empty() && write_ends.empty() && !has_reply; }
    [[nodiscard]] std::size_t entries() const noexcept {
        return reads.size() + write_segments.size() + write_ends.size() + reply.size();
    }
    /// The size of a whole header with these lists.
    [[nodiscard]] std::size_t header_bytes() const noexcept {
        return min_header_bytes + reads.size() * read_segment_bytes + write_ends.size() * write_chunk_bytes +
               (write_segments.size() + reply.size()) * segment_bytes + (has_reply ? xdr_count_bytes : 0);
    }
    void clear() noexcept {
        reads.clear();
        write_segments.clear();
        write_ends.clear();
        reply.clear();
        has_reply = false;
    }

    bool operator==(const chunk_lists&) const = default;

private:
    static constexpr std::size_t xdr_count_bytes = 4;
};

/// The part that every version has.
struct fixed_header {
    std::uint32_t xid = 0;
    std::uint32_t version = transport_version;
    std::uint32_t credits = 0;
    message_type type = message_type::msg;

    bool operator==(const fixed_header&) const = default;
};

enum class header_fault : std::uint8_t {
    none,
    too_short,      ///< Not even the XID can be trusted (section 4.5).
    wrong_version,  ///< Only the fixed part is known.
    malformed,      ///< Only the fixed part is known. This includes RDMA_MSGP, RDMA_DONE, and lists beyond our limit.
};

struct parsed_header {
    fixed_header fixed;
    header_fault fault = header_fault::none;
    /// Where the RPC message starts.
    std::size_t size = 0;
    /// These two are the body of an RDMA_ERROR.
    error_type error = error_type::chunk;
    version_range versions;
};

/// Reads a header that may be hostile. The lists grow only by entries that are really there.
parsed_header parse_header(std::span<const std::byte> message, chunk_lists& lists);

/// Returns the fixed part if the message starts with the commonest header, which is RDMA_MSG with no chunks.
inline std::optional<fixed_header> peek_chunkless_header(std::span<const std::byte> message) noexcept {
    // The type and the three empty lists are 16 bytes of zeros.
    const std::byte* const row = message.data();
    if (message.size() < min_header_bytes || word_at(row, 1) != transport_version ||
        (xdr::load<std::uint64_t>(row + 12) | xdr::load<std::uint64_t>(row + 20)) != 0) {
        return std::nullopt;
    }
    return fixed_header{.xid = word_at(row, 0), .credits = word_at(row, 2)};
}

/// Writes RDMA_MSG with no chunks, and returns the address after it.
inline std::byte* write_chunkless_header(std::byte* to, std::uint32_t xid, std::uint32_t credits) noexcept {
    return put_words(to, xid, transport_version, credits, message_type::msg, false, false, false);
}

/// Writes `lists.header_bytes()` bytes, and returns the address after them.
std::byte* write_header(std::byte* to, const fixed_header& fixed, const chunk_lists& lists) noexcept;

std::size_t error_bytes(error_type error) noexcept;
/// Writes `error_bytes()` bytes that answer `call`, with its XID and its version (section 4.5).
void write_error(std::byte* to, const fixed_header& call, std::uint32_t credits, error_type error) noexcept;

}  // namespace rpcrdma::detail
