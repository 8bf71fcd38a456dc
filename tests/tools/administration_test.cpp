/// What an administrator does to the three servers, which run as processes: signals, limits, and reading the log.

#include "tests/support/catch.hpp"
#include "tests/tools/running_program.hpp"
#include "tests/tools/scripted_peer.hpp"

#include <csignal>

namespace rpcrdma::test {
namespace {

const words null_call{100003, 3, 0};

/// Each of the three servers in turn, on `iwarp` and with some more flags.
struct each_server {
    running_program& start(const command& flags) {
        REQUIRE(behind.starts_listening());
        const std::vector<command> lines{{"rpcping", "serve", "iwarp", "127.0.0.1:0", "--allow=127.0.0.1"},
                                         gateway_to(behind.listener(transport::tcp)),
                                         exported.nfsd()};
        command line = lines.at(GENERATE(0U, 1U, 2U));
        line.insert(line.end(), flags.begin(), flags.end());
        REQUIRE(server.emplace(line).starts_listening());
        listener = server->listener(transport::iwarp);
        return *server;
    }

    [[nodiscard]] bool logs(std::string_view line) const {
        return eventually([&] { return has(server->errors(), line); });
    }

    scratch_export exported;
    running_program behind{{"rpcping", "serve", "tcp", "127.0.0.1:0"}};
    std::optional<running_program> server;
    address listener;
};

bool is_served(scripted_peer& client) {
    try {
        client.handshake();
        return client.call(null_call) == words{0};
    } catch (const scripted_peer::ended&) { return false; }
}

TEST_CASE_METHOD(each_server, "SIGHUP and SIGPIPE leave a server serving and SIGINT ends it", "[programs]") {
    running_program& process = start({});
    process.signal(SIGHUP);
    process.signal(SIGPIPE);
    REQUIRE(process.comes_to_rest());
    scripted_peer client{listener};
    CHECK(is_served(client));
    process.signal(SIGINT);
    CHECK(process.wait() == 0);
}

TEST_CASE_METHOD(each_server, "a refusal is logged with the flag that would admit the client", "[programs]") {
    start({"--allow=127.0.0.4/255.255.255.254,0.0.0.0"});
    CHECK(logs("warning: --allow: '0.0.0.0' is one address"));
    scripted_peer admitted{listener, {}, "127.0.0.5"};
    CHECK(is_served(admitted));
    scripted_peer refused{listener, {}, "127.0.0.6"};
    CHECK_FALSE(is_served(refused));
    CHECK(logs("refused a connection from 127.0.0.6; to serve it, add --allow 127.0.0.6"));
}

TEST_CASE_METHOD(each_server, "a flood of refusals is logged only in part", "[programs]") {
    start({});
    CHECK(eventually([&] {
        scripted_peer refused{listener, {}, "127.0.0.6"};
        return !is_served(refused) && has(server->errors(), "(further lines of this second are left out)");
    }));
}

TEST_CASE_METHOD(each_server, "a client beyond --max-connections is rejected and the log names the flag",
                 "[programs]") {
    start({"--max-connections=1"});
    scripted_peer first{listener};
    CHECK(is_served(first));
    scripted_peer second{listener};
    CHECK_FALSE(is_served(second));
    CHECK(logs("--max-connections"));
}

TEST_CASE_METHOD(each_server, "a client that says nothing is closed after --connect-timeout", "[programs]") {
    start({"--connect-timeout=10ms"});
    scripted_peer silent{listener};
    CHECK_THROWS_AS(silent.receive_message(), scripted_peer::ended);
}

TEST_CASE_METHOD(each_server, "a client that answers no Read is closed after --stall-timeout", "[programs]") {
    start({"--stall-timeout=10ms"});
    scripted_peer client{listener};
    client.handshake();
    client.send_message({1, 0, 2, 100003, 3, 7, 0, 0, 0, 0, 0, 0, 0, 4, 0}, {7});
    CHECK(logs("for longer than --stall-timeout"));
}

TEST_CASE_METHOD(each_server, "a client gets the credits and thresholds of --credits and --inline", "[programs]") {
    start({"--credits=5", "--inline=2k"});
    running_program client{{"rpcping", to_string(listener), "--count=2"}};
    CHECK(client.wait() == 0);
    CHECK(has(client.output(), "inline 2048 out and 2048 in, credits 5,"));
}

TEST_CASE("--max-message-bytes and --max-pool-bytes hold on both sides and the error names them", "[programs]") {
    const std::string flag = GENERATE("--max-message-bytes", "--max-pool-bytes");
    const bool limits_server = GENERATE(false, true);
    running_program server{{"rpcping", "serve", "tcp", "127.0.0.1:0", flag + (limits_server ? "=1m" : "=64m")}};
    REQUIRE(server.starts_listening());
    running_program client{{"rpcping", to_string(server.listener(transport::tcp)), "--op=echo", "--size=2m",
                            "--count=1", flag + (limits_server ? "=64m" : "=1m")}};
    CHECK(client.wait() == 1);
    CHECK(eventually([&] { return has((limits_server ? server : client).errors(), flag); }));
}

TEST_CASE("a server sends the replies that it owes before it ends", "[programs]") {
    running_program behind{{"rpcping", "serve", "tcp", "127.0.0.1:0"}};
    REQUIRE(behind.starts_listening());
    command line = gateway_to(behind.listener(transport::tcp));
    if (GENERATE(false, true)) { line = {"rpcping", "serve", "iwarp", "127.0.0.1:0"}; }
    const bool has_time = GENERATE(false, true);
    line.emplace_back(has_time ? "--shutdown-timeout=60" : "--shutdown-timeout=0.2");
    running_program server{line};
    REQUIRE(server.starts_listening());

    // PING_DELAY, and then a call whose reply shows that the first has arrived.
    scripted_peer client{server.listener(transport::iwarp)};
    REQUIRE(is_served(client));
    client.send_message({0xde1a, 0, 2, ping_program, 1, 6, 0, 0, 0, 0, has_time ? 300U : 10'000U});
    client.send_message({0xde1b, 0, 2, ping_program, 1, 0, 0, 0, 0, 0});
    bool is_owed = true;
    while (client.receive_message().at(0) != 0xde1b) { is_owed = false; }
    server.signal(SIGTERM);
    if (!has_time) {
        CHECK_THROWS_AS(client.receive_message(), scripted_peer::ended);
    } else if (is_owed) {
        CHECK(client.receive_message() == words{0xde1a, 1, 0, 0, 0, 0, 1});
    }
    CHECK(server.wait() == 0);
    CHECK(has(server.errors(), "raise --shutdown-timeout") == !has_time);
}

}  // namespace
}  // namespace rpcrdma::test
