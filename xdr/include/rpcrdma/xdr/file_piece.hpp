#pragma once

#include <rpcrdma/xdr/bytes.hpp>

#include <boost/container/small_vector.hpp>

#include <cstdint>
#include <utility>

namespace rpcrdma::detail {
struct file_piece_access;
}

namespace rpcrdma::xdr {

class encoder;

/// A part of a regular file. The descriptor is open for reading, and not with O_DIRECT. Its position is not used.
struct file_range {
    int descriptor = -1;
    std::uint64_t offset = 0;
    std::size_t size = 0;
};

/// What request::read_file() has found in a file_range, which encodes as an opaque. It holds the file's own pages where
/// the connection can send from those, and otherwise a copy, so the descriptor may be closed and the size is final.
/// Encoding uses it up, and encoding it again fails with errc::bad_value. It is for one thread at a time.
class file_piece {
public:
    file_piece() noexcept = default;
    file_piece(file_piece&& other) noexcept : parts_{std::move(other.parts_)}, size_{std::exchange(other.size_, 0)} {}
    file_piece& operator=(file_piece&& other) noexcept {
        parts_ = std::move(other.parts_);
        size_ = std::exchange(other.size_, 0);
        return *this;
    }

    /// It is less than that of the range only if the file ended first.
    [[nodiscard]] std::size_t size() const noexcept { return size_; }

private:
    friend class encoder;
    friend struct detail::file_piece_access;

    mutable boost::container::small_vector<bytes, 1> parts_;
    std::size_t size_ = 0;
};

}  // namespace rpcrdma::xdr
