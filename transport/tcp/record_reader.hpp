#pragma once

#include <rpcrdma/result.hpp>
#include <rpcrdma/xdr/pool.hpp>

#include <sys/uio.h>

#include <array>
#include <optional>

namespace rpcrdma::detail::tcp {

/// A fragment's mark is its length, with this bit in the last of a record (RFC 5531, section 11).
inline constexpr std::uint32_t last_fragment = 0x80000000;

/// Finds the records in a TCP stream that is cut anywhere. It does no I/O itself.
///
/// A small record stays in the block that it was read into, whose size follows the load. A large one is read straight
/// into a buffer of its own. That grows in steps as the bytes come, because a mark is only the peer's word.
class record_reader {
public:
    /// Only what room_wanted() has named comes from `large`.
    record_reader(xdr::pool small, xdr::pool large, std::size_t max_record_bytes) noexcept
        : small_{std::move(small)}, large_{std::move(large)}, max_record_bytes_{max_record_bytes} {}

    /// Returns where to read next. The caller asks only once next() has found nothing, and no room is wanted.
    [[nodiscard]] std::span<iovec> prepare();
    void commit(std::size_t bytes) noexcept;
    /// Returns the next record that is whole, if any. Fails with errc::record_too_large.
    [[nodiscard]] result<std::optional<xdr::bytes>> next();

    /// If next() has stopped because a large record needs a larger buffer, returns the size of that.
    [[nodiscard]] std::size_t room_wanted() const noexcept { return room_wanted_; }
    void make_room();

    [[nodiscard]] bool has_unparsed() const noexcept { return parsed_ < filled_; }
    /// The answer holds only once next() has found nothing.
    [[nodiscard]] bool is_inside_record() const noexcept { return in_fragment_ || record_bytes_ > 0 || has_unparsed(); }
    /// Lets go of the block, unless something in it is still to be parsed.
    void trim() noexcept;

private:
    [[nodiscard]] std::size_t next_buffer_bytes() const noexcept;

    xdr::pool small_;
    xdr::pool large_;
    std::size_t max_record_bytes_;
    xdr::bytes block_;
    std::size_t parsed_ = 0;
    std::size_t filled_ = 0;
    /// The last read took all the room that the block had.
    bool was_block_filled_ = false;

    /// The record that is being put together.
    xdr::bytes record_;
    std::size_t record_bytes_ = 0;
    std::size_t room_wanted_ = 0;
    bool in_fragment_ = false;
    bool is_last_ = false;
    std::size_t fragment_left_ = 0;
    std::array<iovec, 2> vectors_{};
};

}  // namespace rpcrdma::detail::tcp
