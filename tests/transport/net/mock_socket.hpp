#pragma once

#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/world.hpp"
#include "transport/net/tcp_socket.hpp"

#include <linux/filter.h>

namespace rpcrdma::test {

/// A test's own end of a TCP connection. The world runs while it waits.
struct mock_socket {
    void write(std::span<const std::byte> bytes) const {
        REQUIRE(place.run_until([&] {
            bytes = bytes.subspan(socket.write(bytes).value());
            return bytes.empty();
        }));
    }
    /// Fewer only if the other end has closed.
    [[nodiscard]] blob read(std::size_t size) const {
        blob bytes(size);
        std::size_t done = 0;
        REQUIRE(place.run_until([&] {
            const auto got = done < size ? socket.read(std::span{bytes}.subspan(done)) : 0;
            done += got ? *got : 0;
            return !got || done == size;
        }));
        bytes.resize(done);
        return bytes;
    }

    /// From now on this end hears nothing and so answers nothing, as if its host had lost power.
    void play_dead() const {
        sock_filter drop_all{BPF_RET | BPF_K, 0, 0, 0};
        const sock_fprog program{1, &drop_all};
        REQUIRE(place.run_until([&] { return !socket.has_unacknowledged(); }));
        REQUIRE(::setsockopt(socket.descriptor(), SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0);
    }

    /// Another `source` on loopback makes it another host.
    static mock_socket connect(world& place, const address& server, const std::string& source = {}) {
        using detail::socket_address;
        mock_socket peer{place, detail::tcp_socket::connect(
                                    *socket_address::numeric(server.host, server.port),
                                    {.source = source.empty() ? socket_address{} : *socket_address::numeric(source, 0)})
                                    .value()};
        REQUIRE(place.run_until([&] { return peer.socket.remote().size() > 0; }));
        return peer;
    }
    static mock_socket accept(world& place, const detail::tcp_socket& listening) {
        mock_socket peer{place, {}};
        REQUIRE(place.run_until(
            [&] { return peer.socket.is_open() || (peer.socket = listening.accept().value()).is_open(); }));
        return peer;
    }

    world& place;
    detail::tcp_socket socket;
};

}  // namespace rpcrdma::test
