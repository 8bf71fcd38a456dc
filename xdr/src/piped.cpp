#include "xdr/src/piped.hpp"

#include <rpcrdma/xdr/arena.hpp>

#include <unistd.h>

#include <algorithm>

namespace rpcrdma::detail {

xdr::bytes make_piped(xdr::bytes room, std::shared_ptr<const int> pipe) {
    const std::span<std::byte> memory = room.span();
    xdr::bytes piece = xdr::arena{memory, [kept = std::move(room)] {}}.slice(0, memory.size());
    arena_of(piece)->pipe = std::move(pipe);
    return piece;
}

void read_pipe(const xdr::bytes& piece) noexcept {
    if (pipe_of(piece) == no_pipe) { return; }
    arena_state& arena = *arena_of(piece);
    const std::shared_ptr<const int> pipe = std::exchange(arena.pipe, nullptr);
    const std::span<std::byte> memory = arena.memory();
    const ssize_t got = ::read(*pipe, memory.data(), memory.size());
    std::ranges::fill(memory.subspan(std::max<ssize_t>(got, 0)), std::byte{0});
}

}  // namespace rpcrdma::detail
