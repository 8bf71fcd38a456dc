#pragma once
/// Piped pieces: a file's pages that splice() has put into a pipe, from where they reach a socket with no copy.
///
/// Such a piece has memory of its size, but that holds none of the data until read_pipe() has run. It is born inside a
/// file_piece, and leaves an encoder unread only by encoder_access::finish_piped(). So all code but the two writers to
/// sockets sees ordinary memory.
///
/// Invariant: a pipe is used once, in order and by one thread: all of it goes to a socket, or all of it to the memory.

#include "xdr/src/arena_state.hpp"

#include <rpcrdma/xdr/file_piece.hpp>

namespace rpcrdma::detail {

inline constexpr int no_pipe = -1;

/// Returns a piece for a pipe that holds `room.size()` bytes, at least encoder_access::min_piped_bytes. `pipe` owns the
/// descriptor of its reading end.
[[nodiscard]] xdr::bytes make_piped(xdr::bytes room, std::shared_ptr<const int> pipe);

/// Returns the pipe that holds the piece's data, or `no_pipe` if its memory does.
[[nodiscard]] inline int pipe_of(const xdr::bytes& piece) noexcept {
    const arena_state* arena = arena_of(piece);
    return arena != nullptr && arena->pipe ? *arena->pipe : no_pipe;
}

/// Makes the piece, and any other slice of it, an ordinary one.
void read_pipe(const xdr::bytes& piece) noexcept;

/// The library's access to the private members of a file_piece.
struct file_piece_access {
    static void append(xdr::file_piece& to, xdr::bytes part) {
        if (part.empty()) { return; }
        to.size_ += to.parts_.emplace_back(std::move(part)).size();
    }
};

}  // namespace rpcrdma::detail
