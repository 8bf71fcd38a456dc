#pragma once

#include "rpcrdma/src/registrar.hpp"

#include <boost/container/small_vector.hpp>

#include <array>
#include <span>
#include <vector>

namespace rpcrdma::detail::iwarp {

/// Memory that the peer may reach under one STag.
struct tagged_buffer {
    struct extent {
        std::byte* data;
        std::uint32_t end;  ///< The extent's end, counted from the buffer's first byte.
    };

    /// Returns the bytes from `position` on, as far as they lie in one piece. `position` is below `length`.
    [[nodiscard]] std::span<std::byte> from(std::uint32_t position) const noexcept;

    std::uint32_t stag = 0;  ///< It is 0 in a free entry.
    remote_access access = remote_access::read;
    bool invalidated = false;
    std::uint32_t length = 0;
    std::uint64_t first_offset = 0;
    /// The peer has written nothing from here on.
    std::uint32_t written_end = 0;
    /// The number of Read Responses from this buffer that have not left yet.
    std::uint32_t readers = 0;
    boost::container::small_vector<extent, 2> extents;
};

/// The STags of one connection. All 32 bits of each are random (RFC 5040, section 8.1.1), and its low bits are its
/// place in the table. Adding one moves the entries.
class stag_table {
public:
    [[nodiscard]] result<remote_mr> add(cursor run, remote_access access, std::uint32_t xid);
    /// Returns null unless the STag was added and has not been removed.
    [[nodiscard]] tagged_buffer* find(std::uint32_t stag) noexcept {
        tagged_buffer& entry = place_of(stag);
        return entry.stag == stag && stag != 0 ? &entry : nullptr;
    }
    /// Works like find(), but also returns null once the peer has invalidated the STag.
    [[nodiscard]] tagged_buffer* find_open(std::uint32_t stag) noexcept {
        tagged_buffer* entry = find(stag);
        return entry != nullptr && !entry->invalidated ? entry : nullptr;
    }
    void remove(tagged_buffer& entry) noexcept;

private:
    [[nodiscard]] tagged_buffer& place_of(std::uint32_t stag) noexcept {
        return entries_[stag & (entries_.size() - 1)];
    }
    [[nodiscard]] result<std::uint32_t> draw_free_stag() noexcept;
    void grow();

    std::vector<tagged_buffer> entries_{1};  // The size is a power of two, and at most half are in use.
    std::size_t used_ = 0;
    std::array<std::uint32_t, 64> random_{};  // getrandom() never cuts 256 bytes short.
    std::size_t random_left_ = 0;
};

}  // namespace rpcrdma::detail::iwarp
