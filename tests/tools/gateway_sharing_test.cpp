/// One client of the gateway, or a server that is down, does not fill its memory or its log.

#include "tests/server/raw_calls.hpp"
#include "tools/gateway/gateway.hpp"
#include "tools/gateway/outage.hpp"

#include <mutex>

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t mib = 1 << 20;

TEST_CASE("clients of a gateway that stop reading share one limit", "[gateway][sharing]") {
    const auto place = make_real_world({transport::tcp, "127.0.0.1", 0});
    test_server server{*place};
    const transport scheme = GENERATE(transport::tcp, transport::iwarp);
    const gateway::front front{
        {.listen = {{scheme, "127.0.0.1", 0}}, .server = server.bound, .limits = {.max_held_bytes = 64 * mib}}};
    std::deque<mock_socket> readers;
    while (readers.size() < 4) {
        const mock_socket& each =
            readers.emplace_back(connect_and_call(*place, front.addresses().front(), "127.0.0.2"));
        for (std::uint32_t xid = 2; xid < 100; ++xid) {
            const words call = rpc_call(xid, ping::read.number) + words{0, mib};
            const words with_write_chunk{xid, 1, 128, 0, 0, 1, 1, 0x1234, mib, 0, 0, 0, 0};
            each.write(scheme == transport::tcp ? as_record(call) : send_frame(xid, to_bytes(with_write_chunk + call)));
        }
    }
    REQUIRE(place->run_until([&] {
        const memory_gauges held = front.statistics().memory;
        return held.replies >= 16 * mib && held.reserved == 0;
    }));
    CHECK(test_client{*place, front.addresses().front()}.call(ping::read, {0, mib})->size() == mib);
    CHECK(front.statistics().memory.replies <= 48 * mib);
    CHECK(server.pings_run < 100);  // The sockets' own buffers hold some.
}

TEST_CASE("a gateway whose server is down logs that once and tells when it is back", "[gateway][sharing]") {
    const auto place = make_real_world({transport::tcp, "127.0.0.1", 0});
    std::optional<test_server> server{std::in_place, *place};
    const address where = server->bound;
    server.reset();
    std::mutex mutex;
    std::vector<std::string> lines;
    const auto log = [&](log_level level, std::string_view line) {
        const std::lock_guard lock{mutex};
        if (level >= log_level::warning) { lines.emplace_back(line); }
    };
    const gateway::front front{
        {.listen = {{transport::iwarp, "127.0.0.1", 0}}, .server = where, .connection = {.log = log}}};
    test_client client{*place, front.addresses().front()};
    for (int count = 0; count < 3; ++count) {
        CHECK(client.wait(client.start(ping::null, {}, {.resend = false})) == errc::connection_lost);
    }
    server.emplace(*place, server_options{}, where.port);
    client.call(ping::null);

    const std::lock_guard lock{mutex};
    REQUIRE(lines.size() == 2);
    CHECK(lines[0].find("refused") != std::string::npos);
    CHECK(lines[1] == "the server answers again");
}

TEST_CASE("a gateway whose server dies under the calls of many clients logs that once", "[gateway][sharing]") {
    const auto place = make_real_world({transport::tcp, "127.0.0.1", 0});
    std::optional<test_server> server{std::in_place, *place};
    std::atomic<int> warnings = 0;
    const auto log = [&](log_level level, std::string_view /*line*/) {
        warnings += level >= log_level::warning ? 1 : 0;
    };
    const gateway::front front{
        {.listen = {{transport::iwarp, "127.0.0.1", 0}}, .server = server->bound, .connection = {.log = log}}};
    std::deque<test_client> clients;
    std::vector<call_handle<xdr::none>> calls;
    while (clients.size() < 3) {
        test_client& each = clients.emplace_back(*place, front.addresses().front());
        calls.push_back(each.start(ping::null, {}, {.program = manual_program}));
    }
    REQUIRE(place->run_until([&] { return server->requests.size() == 3; }));
    for (request& each : server->requests) { each.drop(); }
    for (const auto& each : calls) { CHECK(clients.front().wait(each) == errc::connection_lost); }
    CHECK(warnings == 1);
}

TEST_CASE("each failure of an outage keeps its client waiting longer", "[gateway][sharing]") {
    gateway::outage down;
    for (const auto pause : {0ms, 100ms, 200ms, 400ms, 800ms, 1600ms, 3200ms, 3200ms}) {
        CHECK(down.on_failure() == pause);
    }
    CHECK(down.on_reply());
    CHECK(down.on_failure() == 0ms);
    CHECK_FALSE(down.on_reply());
}

}  // namespace
}  // namespace rpcrdma::test
