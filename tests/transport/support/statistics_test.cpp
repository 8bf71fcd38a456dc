#include "tests/support/endpoints.hpp"
#include "tests/support/text.hpp"
#include "transport/support/log.hpp"

namespace rpcrdma::test {
namespace {

TEST_CASE("both ends count the same forms and bytes, and a pad as its own 4") {
    sim_world place{with_windows()};
    test_server server{place};
    test_client client{place, server.bound};
    client.call(ping::null);
    client.call(ping::write, {false, on_heap(10'001)});
    client.call(ping::read, {0, 20'001});
    client.call(ping::long_echo, {1, on_heap(30'000), 2});
    place.settle();

    constexpr std::uint64_t call_header = 40;
    constexpr std::uint64_t reply_header = 24;
    for (const counters& seen : {client.counts(), server.counts()}) {
        CHECK(std::array{seen.connections, seen.calls, seen.bad_messages} == std::array<std::uint64_t, 3>{1, 4, 0});
        CHECK(std::array{seen.inline_calls, seen.read_chunk_calls, seen.long_calls} ==
              std::array<std::uint64_t, 3>{2, 1, 1});
        CHECK(std::array{seen.inline_replies, seen.write_chunk_replies, seen.long_replies} ==
              std::array<std::uint64_t, 3>{2, 1, 1});
        CHECK(seen.read_chunk_bytes == 10'001 + call_header + 30'012);
        CHECK(seen.write_chunk_bytes == 20'001 + 4);
        CHECK(seen.reply_chunk_bytes >= reply_header + 30'012);
        CHECK(seen.written_bytes == 20'001 + reply_header + 30'012);
        CHECK(seen.send_posts > 0);
        CHECK(seen.receive_posts > 0);
    }
    const counters mine = client.counts();
    CHECK(mine.registrations == mine.remote_invalidations + mine.local_invalidations);
    CHECK(mine.remote_invalidations > 0);
    CHECK(mine.local_invalidations > 0);
    CHECK(server.counts().remote_invalidations == mine.remote_invalidations);
}

TEST_CASE("a wait counts against the peer's grant or against our own limit") {
    const bool ours_is_lower = GENERATE(false, true);
    sim_world place;
    test_server server{place, {.connection = {.credits = ours_is_lower ? 8U : 2U}}};
    test_client client{place, server.bound, {.connection = {.credits = ours_is_lower ? 2U : 8U}}};
    client.call(ping::null);
    const counters before = client.counts();
    for (int left = 4; left > 0; --left) { client.start(ping::null); }
    client.call(ping::null);
    CHECK(client.counts().slot_waits - before.slot_waits == (ours_is_lower ? 3 : 0));
    CHECK(client.counts().credit_waits - before.credit_waits == (ours_is_lower ? 0 : 3));
}

TEST_CASE("the totals keep what a lost connection did, and its successor starts from nothing") {
    sim_world place;
    place.rough = true;
    test_server server{place};
    test_client client{place, server.bound};
    client.call(ping::null);
    const auto dropped = client.start(ping::null, {}, {.program = manual_program});
    server.next_request().drop();
    REQUIRE(client.wait(dropped) == errc::connection_lost);
    client.call(ping::null);

    CHECK(client.counts().reconnects == 1);
    for (const snapshot& seen : {client.core->statistics(), server.core().statistics()}) {
        CHECK(seen.total.connections == 2);
        CHECK(seen.total.calls == 3);
        REQUIRE(seen.connections.size() == 1);
        CHECK(seen.connections[0].counts.calls == 1);
    }
}

TEST_CASE("no text can leave its label, its string or its line") {
    const snapshot seen{.connections = {{.id = 7, .info = {.device = "a\"} 1\n\\\x1b\xff"}, .counts = {.calls = 3}}}};
    CHECK(has(to_json(seen), R"("device":"a\"} 1\\x0a\\\\x1b\\xff",)"));
    CHECK(has(to_prometheus(seen), R"(,device="a\"} 1\\x0a\\\\x1b\\xff"} 3)"
                                   "\n"));

    std::string line;
    const log_sink keep = [&](log_level, std::string_view text) { line = text; };
    detail::log(keep, log_level::error, "from {}", "a\nb\x1b[2J");
    CHECK(line == R"(from a\x0ab\x1b[2J)");
}

}  // namespace
}  // namespace rpcrdma::test
