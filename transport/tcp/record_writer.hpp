#pragma once

#include "transport/net/tcp_socket.hpp"
#include "transport/support/fifo.hpp"

#include <rpcrdma/xdr/buffer.hpp>
#include <rpcrdma/xdr/pool.hpp>

#include <sys/uio.h>

#include <vector>

namespace rpcrdma::detail::tcp {

/// Each record below `small_mark_limit` starts with this byte.
inline constexpr std::byte small_mark_start{0x80};
inline constexpr std::size_t small_mark_limit = std::size_t{1} << 24U;

/// Gathers many records for one system call. Small pieces are copied together, and large ones go from where they
/// lie, which may be a pipe. It does no I/O itself.
class record_writer {
public:
    explicit record_writer(xdr::pool memory) noexcept : memory_{std::move(memory)} {}

    /// Adds a record of one fragment, which is below 2 GiB. Returns the position in the stream up to which the
    /// message's own memory is needed. After std::bad_alloc the stream is of no more use.
    std::uint64_t add(const xdr::buffer& message);

    [[nodiscard]] bool idle() const noexcept { return written_ == added_; }
    /// Counts the records that have not left whole.
    [[nodiscard]] std::size_t records() const noexcept { return record_ends_.size(); }
    [[nodiscard]] std::uint64_t added() const noexcept { return added_; }
    /// Counts what has not been written, and the written start of a piece, whose memory stays until its end.
    [[nodiscard]] std::size_t held_bytes() const noexcept { return added_ - written_ + written_of_first_; }
    [[nodiscard]] std::uint64_t written() const noexcept { return written_; }

    /// Returns the memory to write next, up to a turn's quantum.
    [[nodiscard]] std::span<iovec> batch();
    /// Returns what follows that batch from a pipe, if anything. Both are empty only if idle().
    [[nodiscard]] const pipe_run& piped() const noexcept { return piped_; }
    void on_written(std::size_t bytes) noexcept;
    /// Lets go of all memory, once nothing more will be written.
    void clear() noexcept;
    /// Lets go of the memory that an idle writer keeps for its next records.
    void trim() noexcept;
    /// Notes that the first byte of the next record's mark has been written ahead of it, as `small_mark_start`.
    /// The writer is idle.
    void on_mark_started() noexcept { is_mark_started_ = true; }
    [[nodiscard]] bool is_mark_started() const noexcept { return is_mark_started_; }

private:
    void copy(std::span<const std::byte> bytes);
    void seal();

    xdr::pool memory_;
    xdr::bytes block_;
    std::size_t open_ = 0;  // [open_, next_) of the block is filled, but is no piece yet.
    std::size_t next_ = 0;
    fifo<xdr::bytes> pieces_;
    fifo<std::uint64_t> record_ends_;
    bool is_mark_started_ = false;
    std::uint64_t added_ = 0;
    std::uint64_t written_ = 0;
    std::size_t written_of_first_ = 0;
    std::vector<iovec> vectors_;
    pipe_run piped_;
};

}  // namespace rpcrdma::detail::tcp
