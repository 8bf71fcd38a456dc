/// The three servers, as processes, against peers that go at every byte of an exchange.

#include "tests/support/catch.hpp"
#include "tests/tools/running_program.hpp"
#include "tests/tools/scripted_peer.hpp"

#include <csignal>

namespace rpcrdma::test {
namespace {

using script = std::function<void(scripted_peer&)>;

constexpr std::array departures{departure::close, departure::reset, departure::half_close};

words string(std::string_view text) { return opaque(std::as_bytes(std::span{text})); }

/// A call inside REQUIRE would have the exception that ends its exchange taken for a failure.
void expect(const words& reply, const words& wanted) { REQUIRE(reply == wanted); }

/// The handle that follows the status in the reply to MNT or LOOKUP.
words handle_in(const words& reply) {
    REQUIRE(part(reply, 0, 2) == words{0, 0});
    return part(reply, 2, 1 + (reply.at(2) + 3) / 4);
}

/// A Read chunk, a Write chunk and a callback.
void ping_exchange(scripted_peer& client) {
    client.handshake();
    expect(client.call({ping_program, 1, 3}, {0}, {7, 7}), words{0, 8, 0});
    expect(client.call({ping_program, 1, 2}, {0, 4}, {}, 4), words{0, 4, 0x00010203});
    expect(client.call({ping_program, 1, 7}, {1}), words{0, 1});
}

/// Cuts the exchange after 0 bytes, 1 byte and so on, until a run gets to its end.
void cut_everywhere(const address& server, const script& exchange) {
    for (const departure how : departures) {
        for (std::size_t bytes = 0;; ++bytes) {
            CAPTURE(to_string(server), how, bytes);
            try {
                scripted_peer client{server, {bytes, how}};
                exchange(client);
                break;
            } catch (const scripted_peer::gone&) {  // NOLINT(bugprone-empty-catch): the next run goes a byte further.
            } catch (const std::runtime_error& failure) { FAIL(failure.what()); }
        }
    }
}

void call_from_outside(const address& server, cut plan) {
    scripted_peer client{server, plan, "127.0.0.2"};
    client.handshake();
    client.call({100003, 3, 0});
}

/// Does the same from an address outside --allow, until the server is the first to end the connection.
void cut_until_refused(const address& server) {
    for (const departure how : departures) {
        for (std::size_t bytes = 0;; ++bytes) {
            CAPTURE(to_string(server), how, bytes);
            try {
                call_from_outside(server, {bytes, how});
                FAIL("a client outside --allow was served");
            } catch (const scripted_peer::gone&) {  // NOLINT(bugprone-empty-catch): as above.
            } catch (const scripted_peer::ended&) { break; }
        }
    }
}

/// Checks that the peers in `trial` leave the server as they found it, and that it then ends on request.
void expect_survival(running_program& server, const std::function<void()>& warm_up,
                     const std::function<void()>& trial) {
    warm_up();  // Some descriptors are opened at the first call, and kept.
    REQUIRE(server.comes_to_rest());
    const std::size_t descriptors = server.descriptors();
    trial();
    INFO(server.errors());
    REQUIRE_FALSE(server.status().has_value());
    CHECK(eventually([&] { return server.descriptors() <= descriptors; }));
    CHECK(server.comes_to_rest());
    server.signal(SIGTERM);
    CHECK(server.wait() == 0);
}

void expect_survival(running_program& server, const address& listener, const script& exchange) {
    const auto whole = [&] {
        scripted_peer client{listener};
        exchange(client);
    };
    expect_survival(server, whole, [&] {
        // The log takes only so many lines in a second.
        CHECK(eventually([&] {
            CHECK_THROWS_AS(call_from_outside(listener, {}), scripted_peer::ended);
            return has(server.errors(), "refused a connection from 127.0.0.2");
        }));
        cut_until_refused(listener);
        cut_everywhere(listener, exchange);
    });
}

TEST_CASE("rpcping serve outlives a client that goes at any byte", "[programs]") {
    const transport scheme = GENERATE(transport::iwarp, transport::tcp);
    running_program server{{"rpcping", "serve", std::string{to_string(scheme)}, "127.0.0.1:0", "--allow=127.0.0.1"}};
    REQUIRE(server.starts_listening());
    expect_survival(server, server.listener(scheme), ping_exchange);
}

TEST_CASE("the gateway outlives a client that goes at any byte", "[programs]") {
    const transport scheme = GENERATE(transport::iwarp, transport::tcp);
    running_program server{{"rpcping", "serve", "tcp", "127.0.0.1:0"}};
    REQUIRE(server.starts_listening());
    running_program gateway{gateway_to(server.listener(transport::tcp))};
    REQUIRE(gateway.starts_listening());
    expect_survival(gateway, gateway.listener(scheme), ping_exchange);
}

TEST_CASE("the gateway outlives a server that goes at any byte", "[programs]") {
    const scripted_listener listener;
    running_program gateway{gateway_to(listener.bound())};
    REQUIRE(gateway.starts_listening());
    const address front = gateway.listener(transport::iwarp);

    // The server sends a callback and the reply to a REMOVE, which the reply cache awaits.
    std::uint32_t xid = 0;
    const auto is_whole = [&](cut plan) {
        const words callback{5, 0, 2, ping_program, 1, 0, 0, 0, 0, 0};
        const words reply{++xid, 1, 0, 0, 0, 0, 2};
        scripted_peer client{front};
        client.handshake();
        client.send_message({xid, 0, 2, 100003, 3, 12, 0, 0, 0, 0});
        scripted_peer server = listener.accept(plan);
        try {
            expect(part(server.receive_message(), 0, 1), words{xid});
            server.send_message(callback);
            server.send_message(reply);
        } catch (const scripted_peer::gone&) {
            const auto read_all = [&] {
                while (true) { static_cast<void>(client.receive_message()); }
            };
            REQUIRE_THROWS_AS(read_all(), scripted_peer::ended);
            return false;
        }
        const std::vector got{client.receive_message(), client.receive_message()};
        CHECK(std::ranges::is_permutation(got, std::vector{callback, reply}));
        return true;
    };
    expect_survival(
        gateway, [&] { REQUIRE(is_whole({})); },
        [&] {
            for (const departure how : departures) {
                // An answer ends the outage, which would otherwise keep each client waiting longer.
                for (std::size_t bytes = 0; !is_whole({bytes, how}); ++bytes) { REQUIRE(is_whole({})); }
            }
        });
}

TEST_CASE("nfsd outlives a client that goes at any byte", "[programs]") {
    const transport scheme = GENERATE(transport::iwarp, transport::tcp);
    const scratch_export exported;
    running_program server{exported.nfsd()};
    REQUIRE(server.starts_listening());

    words root;
    cut_everywhere(server.mount_listener(), [&](scripted_peer& client) {
        root = handle_in(client.call({100005, 3, 1}, string(exported.path())));
    });
    const words file =
        handle_in(scripted_peer{server.listener(transport::tcp)}.call({100003, 3, 3}, root + string("file")));
    expect_survival(server, server.listener(scheme), [&](scripted_peer& client) {
        client.handshake();
        expect(part(client.call({100003, 3, 7}, file + words{0, 0, 8, 0}, {7, 9}), 0, 2), words{0, 0});
        expect({client.call({100003, 3, 6}, file + words{0, 4, 4}, {}, 4).back()}, words{9});
    });
}

}  // namespace
}  // namespace rpcrdma::test
