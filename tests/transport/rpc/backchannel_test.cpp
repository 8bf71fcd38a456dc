#include "tests/transport/rdma/mock_peer.hpp"

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;

/// Calls back with NULL, and keeps how that ended.
std::shared_ptr<std::optional<std::error_code>> call_back(const peer& client, const call_options& options = {}) {
    auto ending = std::make_shared<std::optional<std::error_code>>();
    client.call(ping::program, ping::version, ping::null, {}, options,
                [ending](std::error_code error, const auto&) { *ending = error; });
    return ending;
}

struct mock_client {
    mock_client() {
        other.raw.connect(*detail::socket_address::numeric(server.bound.host, server.bound.port));
        REQUIRE(other.is_connected());
        other.send(wire_header{.xid = 7}.encoded() + rpc_call(7, 0, manual_program));
        held = server.next_request();
    }

    sim_world place;
    test_server server{place};
    mock_peer other{place, {}, {}};
    request held;
};

struct mock_server {
    mock_server() {
        client.core->serve(ping::program, ping::version, [this](request call) { held.push_back(std::move(call)); });
        forward = client.start(ping::null, {}, {.xid = 7});
        other.receive();
    }

    sim_world place;
    mock_peer other{place, {}, {.receives = 64}};
    std::vector<request> held;
    test_client client{place, other.raw.listen(*detail::socket_address::numeric("127.0.0.1", 0)).as(transport::verbs)};
    call_handle<xdr::none> forward;
};

TEST_CASE_METHOD(mock_client, "a call back is inline and has credits of its own and may share an XID",
                 "[rfc8167-2.4.1][rfc8167-4.1]") {
    const auto first = call_back(held.peer(), {.bound = reply_bound{100'000}, .xid = 7});
    for (int count = 0; count < 5; ++count) { call_back(held.peer()); }
    CHECK(other.receive() == wire_header{.xid = 7, .credits = 16}.encoded() + rpc_call(7, 0));
    CHECK(other.unread() == 0);

    other.send(wire_header{.xid = 7, .credits = 2}.encoded() + rpc_reply(7));
    CHECK(other.unread() == 2);
    CHECK(*first == std::error_code{});
    other.raw.inbox().clear();
    held.reply();
    CHECK(other.receive() == wire_header{.xid = 7}.encoded() + rpc_reply(7));
}

TEST_CASE_METHOD(mock_client, "a call back that does not fit inline fails unsent", "[rfc8167-4.2]") {
    const peer client = held.peer();
    CHECK(client.max_call_bytes() == 1024 - 28);
    std::vector<std::error_code> endings;
    for (const std::size_t size : {client.max_call_bytes() - 40, client.max_call_bytes() - 44}) {
        client.call(1, 1, procedure<std::string>{}, std::string(size, 'x'), {},
                    [&](std::error_code error, const auto&) { endings.push_back(error); });
    }
    CHECK(other.receive().size() * 4 == 1024);
    place.settle();
    CHECK(endings == std::vector<std::error_code>{errc::callback_too_large});
    client.close();
    CHECK_FALSE(other.is_connected());
}

TEST_CASE_METHOD(mock_client, "a call back that times out or is refused costs no forward call", "[rfc8167-5.3]") {
    const auto late = call_back(held.peer(), {.timeout = 1s, .xid = 1});
    place.loop->advance(2s);
    CHECK(*late == errc::timed_out);
    other.send(wire_header{.xid = 1}.encoded() + rpc_reply(1));
    const auto refused = call_back(held.peer(), {.xid = 2});
    CHECK(other.unread() == 2);
    other.send({2, 1, 1, rdma_error, err_chunk});
    CHECK(other.is_connected());
    CHECK(*refused == errc::chunk_error);
}

TEST_CASE_METHOD(mock_client, "the loss of a connection ends each call back once and is announced", "[rfc8167-5.4]") {
    const peer client = held.peer();
    int closings = 0;
    client.on_close([&] { ++closings; });
    const auto sent = call_back(client);
    const auto waiting = call_back(client);
    place.settle();
    place.net.cut();
    place.settle();
    CHECK(*sent == errc::connection_lost);
    CHECK(*waiting == errc::closed_unsent);
    CHECK(closings == 1);
    CHECK(*call_back(client) == errc::closed_unsent);
    client.on_close([&] { ++closings; });
    CHECK(closings == 2);
}

TEST_CASE_METHOD(mock_server, "a client answers a call back without touching its own call or window",
                 "[rfc8167-2.4.1][rfc8167-4.1]") {
    client.start(ping::null);
    other.send(wire_header{.xid = 7, .credits = 99}.encoded() + rpc_call(7, 0));
    CHECK(other.unread() == 0);
    const auto wrong_way = call_back(held.at(0).peer());
    held.at(0).reply();
    CHECK(other.receive() == wire_header{.xid = 7, .credits = 16}.encoded() + rpc_reply(7));

    CHECK(*wrong_way == errc::not_a_client);

    // Receives back the whole grant, with no forward traffic to top them up.
    for (int round = 0; round < 10; ++round) {
        for (std::uint32_t xid = 0; xid < 16; ++xid) {
            other.send(wire_header{.xid = xid}.encoded() + rpc_call(xid, 0, 55));
        }
        for (std::uint32_t xid = 0; xid < 16; ++xid) {
            REQUIRE(other.receive() == wire_header{.xid = xid, .credits = 16}.encoded() + rpc_reply(xid, 1));
        }
    }
    CHECK(forward->completions == 0);
}

TEST_CASE_METHOD(mock_server, "a call back with chunks gets ERR_CHUNK", "[rfc8167-5.3]") {
    const wire_segment any{1, 40, 0};
    other.send(GENERATE_COPY(wire_header{.xid = 7, .writes = {{any}}}.encoded() + rpc_call(7, 0),
                             wire_header{.xid = 7, .type = rdma_nomsg, .reads = {{0, any}}}.encoded()));
    CHECK(other.receive() == words{7, 1, 16, rdma_error, err_chunk});
    CHECK(held.empty());
    CHECK(forward->completions == 0);
}

TEST_CASE_METHOD(mock_server, "calls back far beyond the grant close the connection", "[rfc8167-4.1]") {
    for (std::uint32_t xid = 0; xid < 21; ++xid) { other.send(wire_header{.xid = xid}.encoded() + rpc_call(xid, 0)); }
    CHECK_FALSE(other.is_connected());
    CHECK(held.size() == 20);
    held.clear();
}

TEST_CASE_METHOD(mock_client, "a lost call back that holds the only credit ends the connection when another needs it",
                 "[rfc8166-3.3.1][rfc8167-5.4]") {
    const peer client = held.peer();
    const auto lost = call_back(client, {.timeout = 1s});
    auto next = GENERATE(false, true) ? call_back(client) : nullptr;
    place.loop->advance(5s);
    CHECK(*lost == errc::timed_out);
    if (!next) {
        CHECK(other.is_connected());
        next = call_back(client);
        place.loop->advance(5s);
    }
    CHECK(other.unread() == 1);
    CHECK_FALSE(other.is_connected());
    CHECK(*next == errc::closed_unsent);
}

}  // namespace
}  // namespace rpcrdma::test
