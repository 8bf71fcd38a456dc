#include "tests/support/endpoints.hpp"

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;

constexpr procedure<xdr::eligible<>> store{};

struct three_clients {
    explicit three_clients(const server_options& options) : server{place, options} {
        while (clients.size() < 3) { clients.emplace_back(place, server.bound).call(ping::null); }
    }
    call_handle<xdr::none> send(std::size_t client, std::size_t size) {
        auto started = clients[client].start(store, on_heap(size), {.program = manual_program});
        place.loop->advance(10ms);
        return started;
    }
    std::size_t answer_next() {
        request next = server.next_request();
        const std::size_t size = next.decode<xdr::eligible<>>()->size();
        next.reply();
        return size;
    }

    sim_world place;
    test_server server;
    std::deque<test_client> clients;
};

TEST_CASE("chunks wait in turn for the server's budget while small calls flow", "[limits]") {
    three_clients all{{.max_fetched_bytes = 100'000}};
    all.send(0, 60'000);
    all.send(1, 500'000);
    all.send(2, 10'000);  // It would fit, but it came later.
    CHECK(all.server.requests.size() == 1);
    all.clients[1].call(ping::null);

    CHECK(all.answer_next() == 60'000);
    all.place.settle();
    CHECK(all.server.requests.size() == 1);
    CHECK(all.answer_next() == 500'000);
    CHECK(all.answer_next() == 10'000);
}

TEST_CASE("a connection that closes gives up its bytes and its place in the queue", "[limits]") {
    three_clients all{{.max_fetched_bytes = 100'000}};
    all.place.rough = true;
    all.send(0, 60'000);
    all.send(1, 70'000);
    all.send(2, 80'000);
    all.clients[1].core->close();
    all.clients[0].core->close();
    CHECK(all.answer_next() == 60'000);
    CHECK(all.answer_next() == 80'000);
}

TEST_CASE("a fetch waits for memory that others hold and fails only if none comes back", "[limits]") {
    int asked = 0;
    three_clients all{{.place_chunk = [&](const chunk_arrival&) {
        ++asked;
        return xdr::bytes{};
    }}};
    all.send(0, 60'000);
    all.place.net.inject({.at = sim::step::register_local,
                          .persistent = true,
                          .side = sim::role::server,
                          .error = errc::memlock_exhausted});
    const auto waiting = all.send(1, 70'000);
    all.place.loop->advance(1s);
    CHECK(waiting->completions == 0);

    if (GENERATE(false, true)) {
        all.place.net.clear_faults();
        CHECK(all.answer_next() == 60'000);
        CHECK(all.answer_next() == 70'000);
        CHECK_FALSE(all.clients[1].wait(waiting));
    } else {
        CHECK(all.clients[1].wait(waiting) == errc::system_error);
    }
    CHECK(asked == 2);
}

}  // namespace
}  // namespace rpcrdma::test
