/// The four programs, as processes, with ever less memory and ever fewer descriptors.

#include "tests/support/catch.hpp"
#include "tests/tools/running_program.hpp"
#include "tests/tools/scripted_peer.hpp"

#include <csignal>
#include <deque>

namespace rpcrdma::test {
namespace {

constexpr rlim_t kib = 1024;
constexpr rlim_t mib = kib * kib;
/// The status with which the dynamic loader gives up, before any code of ours has run.
constexpr int not_loaded = 127;

/// The clients that try a server, which has just started to listen.
using workload = std::function<std::vector<command>(const running_program& server)>;

std::string_view cure_for(ulimit limit) { return limit.resource == RLIMIT_AS ? "`ulimit -v`" : "`ulimit -n`"; }

void expect_no_wrong_cure(const std::string& errors, ulimit limit) {
    CHECK_FALSE(has(errors, "max-pool-bytes"));
    CHECK_FALSE(has(errors, limit.resource == RLIMIT_AS ? "`ulimit -n`" : "`ulimit -v`"));
}

/// For a program that has ended without doing its job.
void expect_gave_up(running_program& program, ulimit limit, int status) {
    INFO(program.errors());
    if (program.wait() == not_loaded) { return; }
    CHECK(program.wait() == status);
    CHECK(has(program.errors(), cure_for(limit)));
    expect_no_wrong_cure(program.errors(), limit);
}

/// A client is served, or else the server's log says what it lacks. Returns whether all were served.
bool try_clients(running_program& server, ulimit limit, const std::vector<command>& lines) {
    std::deque<running_program> clients;
    for (const command& each : lines) { clients.emplace_back(each); }
    const auto all_served = [&] {
        return std::ranges::all_of(clients, [](running_program& each) { return each.status() == 0; });
    };
    const bool is_settled =
        eventually([&] { return all_served() || has(server.errors(), cure_for(limit)) || server.status(); });
    std::string said;
    for (const running_program& each : clients) { said += each.output() + each.errors(); }
    INFO(said + "The server said: " + server.errors());
    CHECK(is_settled);
    if (!server.status()) { CHECK(server.comes_to_rest()); }
    return all_served();
}

enum class fate : std::uint8_t { gave_up, struggled, served };

fate try_server(const command& line, ulimit limit, const workload& load) {
    CAPTURE(line.front(), cure_for(limit), limit.value);
    running_program server{line, limit};
    if (!server.starts_listening()) {
        expect_gave_up(server, limit, 1);
        return fate::gave_up;
    }
    const bool served = try_clients(server, limit, load(server));
    INFO(server.errors());
    CHECK_FALSE(server.status().has_value());
    server.signal(SIGTERM);
    CHECK(server.wait() == 0);
    expect_no_wrong_cure(server.errors(), limit);
    return served ? fate::served : fate::struggled;
}

fate try_client(const command& line, ulimit limit, int status_on_failure) {
    CAPTURE(line.front(), cure_for(limit), limit.value);
    running_program client{line, limit};
    if (client.wait() == 0) { return fate::served; }
    expect_gave_up(client, limit, status_on_failure);
    return fate::gave_up;
}

/// The lowest limit on memory at which `starts` holds, to within a page.
rlim_t least_memory(const std::function<bool(ulimit)>& starts) {
    rlim_t too_low = 4 * mib;
    rlim_t enough = 4096 * mib;
    while (enough - too_low > 4 * kib) {
        const rlim_t middle = (too_low + enough) / 2;
        (starts({RLIMIT_AS, middle}) ? enough : too_low) = middle;
    }
    return enough;
}

/// Tries each number of descriptors, and memory in large steps. It takes small steps where the program only just
/// starts, since each then makes another allocation the first to fail.
void lower_limits(const std::function<fate(ulimit)>& attempt) {
    REQUIRE(attempt({RLIMIT_NOFILE, 256}) == fate::served);
    rlim_t descriptors = 4;
    while (descriptors < 256 && attempt({RLIMIT_NOFILE, descriptors}) != fate::served) { ++descriptors; }

    REQUIRE(attempt({RLIMIT_AS, 8192 * mib}) == fate::served);
    const rlim_t least = least_memory([&](ulimit limit) { return attempt(limit) != fate::gave_up; });
    for (rlim_t spare = 64 * kib; spare < 512 * mib; spare += spare / 2) { attempt({RLIMIT_AS, least + spare}); }
    for (rlim_t bytes = least; bytes > 8 * mib; bytes -= bytes / 8) { attempt({RLIMIT_AS, bytes}); }
}

command conform(const address& server, const command& more) {
    command line{"rpcrdma-conform", to_string(server)};
    line.insert(line.end(), more.begin(), more.end());
    return line;
}

command bulk_calls(const address& server) {
    return {"rpcping",  to_string(server), "--op=echo",  "--size=256k",
            "--verify", "--depth=4",       "--count=12", "--threads=2"};
}

/// Bulk data in both directions, and callbacks.
std::vector<command> ping_load(const running_program& server) {
    const address listener = server.listener(transport::iwarp);
    return {bulk_calls(listener), conform(listener, {"--only=back", "--timeout=2"})};
}

command file_checks(const running_program& nfsd, const scratch_export& exported) {
    return conform(nfsd.listener(transport::iwarp),
                   {"--export=" + exported.path(), "--mount-port=" + std::to_string(nfsd.mount_listener().port),
                    "--only=read-chunk", "--only=write-chunk"});
}

struct ping_server : running_program {
    explicit ping_server(const char* scheme) : running_program{{"rpcping", "serve", scheme, "127.0.0.1:0"}} {
        REQUIRE(starts_listening());
    }
};

TEST_CASE("a program that the loader can only just load says what it lacks", "[programs]") {
    const std::string name = GENERATE("rpcping", "rpcrdma-nfsd", "rpcrdma-gateway", "rpcrdma-conform");
    const command line{name, "--version"};
    const rlim_t least = least_memory([&](ulimit limit) { return running_program{line, limit}.wait() == 0; });
    // The loader itself may crash where it only just lacks memory, and that is some 100 KiB lower.
    for (rlim_t lack = 16 * kib; lack <= 64 * kib; lack += 16 * kib) {
        try_client(line, {RLIMIT_AS, least - lack}, name == "rpcrdma-conform" ? 3 : 1);
    }
}

TEST_CASE("rpcping serve serves or names its shortage", "[programs]") {
    lower_limits(
        [](ulimit limit) { return try_server({"rpcping", "serve", "iwarp", "127.0.0.1:0"}, limit, ping_load); });
}

TEST_CASE("the gateway serves or names its shortage", "[programs]") {
    const ping_server server{"tcp"};
    command line = gateway_to(server.listener(transport::tcp));
    line.emplace_back("--metrics=0");
    lower_limits([&](ulimit limit) { return try_server(line, limit, ping_load); });
}

TEST_CASE("nfsd serves or names its shortage", "[programs]") {
    const scratch_export exported;
    lower_limits([&](ulimit limit) {
        return try_server(exported.nfsd(), limit, [&](const running_program& nfsd) {
            return std::vector<command>{file_checks(nfsd, exported)};
        });
    });
}

TEST_CASE("rpcping calls or names its shortage", "[programs]") {
    const ping_server server{"iwarp"};
    address named = server.listener(transport::iwarp);
    named.host = GENERATE("127.0.0.1", "localhost");  // A name takes a thread, and the resolver's files.
    lower_limits([&](ulimit limit) { return try_client(bulk_calls(named), limit, 1); });
}

TEST_CASE("rpcrdma-conform does not blame the server for its own shortage", "[programs]") {
    const scratch_export exported;
    running_program nfsd{exported.nfsd()};
    REQUIRE(nfsd.starts_listening());
    lower_limits([&](ulimit limit) { return try_client(file_checks(nfsd, exported), limit, 3); });
}

TEST_CASE("the gateway outlives a lack of memory among callbacks", "[programs]") {
    const ping_server server{"tcp"};
    const command line = gateway_to(server.listener(transport::tcp));
    const rlim_t least = least_memory([&](ulimit limit) {
        running_program gateway{line, limit};
        return gateway.starts_listening() && gateway.comes_to_rest() && gateway.errors().empty();
    });
    int starved = 0;
    int answered = 0;
    for (rlim_t spare = 64 * kib; spare < 8 * mib; spare += spare / 16) {
        CAPTURE(least, spare);
        running_program gateway{line, {RLIMIT_AS, least + spare}};
        REQUIRE(gateway.starts_listening());
        try {
            scripted_peer client{gateway.listener(transport::iwarp)};
            client.handshake();
            for (int round = 0; round < 3; ++round) {
                answered += client.call({ping_program, 1, 7}, {30}) == words{0, 30} ? 1 : 0;
            }
        } catch (const scripted_peer::ended&) { ++starved; }
        gateway.signal(SIGTERM);
        const int status = gateway.wait();
        INFO(gateway.errors());
        CHECK(status == 0);
    }
    CHECK(starved > 0);
    CHECK(answered > 0);
}

TEST_CASE("rpcping serve outlives callbacks when its pool is full", "[programs]") {
    running_program server{{"rpcping", "serve", "tcp", "127.0.0.1:0", "--max-pool-bytes", "1M"}};
    REQUIRE(server.starts_listening());
    const address listener = server.listener(transport::tcp);
    scripted_peer client{listener};
    REQUIRE(client.call({ping_program, 1, 0}) == words{0});
    scripted_peer waiting{listener};
    waiting.send_message({1, 0, 2, ping_program, 1, 7, 0, 0, 0, 0, 1});
    const words callback = waiting.receive_message();

    // The ledger has room for these records, but each size takes a slab of its own.
    std::deque<scripted_peer> hoarders;
    for (const std::uint32_t size : {161, 113, 97, 81, 65, 57, 49, 41, 33}) {
        const std::string source = "127.0.0." + std::to_string(size);
        hoarders.emplace_back(listener, cut{}, source.c_str())
            .send_bytes(to_bytes({0x80000000 | size << 10U}) + blob(size * kib - 4));
        REQUIRE(server.comes_to_rest());
    }
    CHECK(has(server.errors(), "--max-pool-bytes"));

    try {
        waiting.send_message({callback.at(0), 1, 0, 0, 0, 0});
        static_cast<void>(waiting.receive_message());
        client.call({ping_program, 1, 7}, {1000});
    } catch (const scripted_peer::ended&) {  // NOLINT(bugprone-empty-catch): a shortage may cost a connection.
    }
    hoarders.clear();
    REQUIRE(server.comes_to_rest());
    INFO(server.errors());
    CHECK(scripted_peer{listener}.call({ping_program, 1, 7}, {3}) == words{0, 3});
    server.signal(SIGTERM);
    CHECK(server.wait() == 0);
}

}  // namespace
}  // namespace rpcrdma::test
