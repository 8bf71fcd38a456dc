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
/// A small record stays in the block that it was read into. A large one is read straight into a buffer of its own.
class record_reader {
public:
    record_reader(xdr::pool memory, std::size_t max_record_bytes) noexcept
        : memory_{std::move(memory)}, max_record_bytes_{max_record_bytes} {}

    /// Returns where to read next. The caller asks only once next() has found nothing.
    [[nodiscard]] std::span<iovec> prepare();
    void commit(std::size_t bytes) noexcept;
    /// Returns the next record that is whole, if any. Fails with errc::record_too_large.
    [[nodiscard]] result<std::optional<xdr::bytes>> next();
    /// The answer holds only once next() has found nothing.
    [[nodiscard]] bool is_inside_record() const noexcept {
        return in_fragment_ || record_bytes_ > 0 || parsed_ < filled_;
    }

private:
    void make_room(std::size_t size);

    xdr::pool memory_;
    std::size_t max_record_bytes_;
    xdr::bytes block_;
    std::size_t parsed_ = 0;
    std::size_t filled_ = 0;

    /// The record that is being put together.
    xdr::bytes record_;
    std::size_t record_bytes_ = 0;
    bool in_fragment_ = false;
    bool is_last_ = false;
    std::size_t fragment_left_ = 0;
    std::array<iovec, 2> vectors_{};
};

}  // namespace rpcrdma::detail::tcp
