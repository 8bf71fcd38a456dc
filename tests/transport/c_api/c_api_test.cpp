/// The C face's loop, threads, forks and refusals. tests/interface/ calls each of its functions.

#include "tests/support/catch.hpp"

#include <rpcrdma/client.h>
#include <rpcrdma/server.h>

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <functional>
#include <span>
#include <thread>
#include <utility>

namespace {

constexpr std::uint32_t program = 0x20000001;

template <class T, void (*Free)(T*)>
struct owned {
    owned() = default;
    owned(const owned&) = delete;
    owned& operator=(const owned&) = delete;
    ~owned() { reset(); }

    void reset() { Free(std::exchange(pointer, nullptr)); }
    operator T*() const { return pointer; }

    T* pointer = nullptr;
};

using owned_client = owned<rpcrdma_client, rpcrdma_client_free>;
using owned_server = owned<rpcrdma_server, rpcrdma_server_free>;
using owned_options = owned<rpcrdma_options, rpcrdma_options_free>;
using owned_call_options = owned<rpcrdma_call_options, rpcrdma_call_options_free>;

/// It runs only when its descriptor says so, as inside another loop.
struct test_loop : owned<rpcrdma_loop, rpcrdma_loop_free> {
    test_loop() { REQUIRE(rpcrdma_loop_new(&pointer) == 0); }

    [[nodiscard]] bool has_work(int timeout_ms) const {
        pollfd work{.fd = rpcrdma_loop_fd(pointer), .events = POLLIN, .revents = 0};
        return ::poll(&work, 1, timeout_ms) == 1;
    }
    void run_until(const std::function<bool()>& done) const {
        while (!done()) {
            REQUIRE(has_work(30'000));
            REQUIRE(rpcrdma_loop_run(pointer, 0) == 0);
        }
    }
};

void keep_request(rpcrdma_request* request, void* all) {
    static_cast<std::vector<rpcrdma_request*>*>(all)->push_back(request);
}
void keep_error(int error, const rpcrdma_reply* /*reply*/, void* all) {
    static_cast<std::vector<int>*>(all)->push_back(error);
}
void answer(rpcrdma_request* request, void* /*user*/) { rpcrdma_request_reply(request, nullptr, 0); }

std::string url_of(std::uint16_t port, const std::string& scheme = "iwarp") {
    return scheme + "://127.0.0.1:" + std::to_string(port);
}

bool said(std::string_view part) { return std::string_view{rpcrdma_last_error()}.find(part) != std::string_view::npos; }

/// A client, and a server that keeps its requests, on one loop.
struct both_ends {
    explicit both_ends(const std::string& scheme = "iwarp", const rpcrdma_options* options = nullptr) {
        std::uint16_t port = 0;
        REQUIRE(rpcrdma_server_new(&loop.pointer, 1, options, &server.pointer) == 0);
        REQUIRE(rpcrdma_server_serve(server, program, 1, keep_request, &requests) == 0);
        REQUIRE(rpcrdma_server_listen(server, url_of(0, scheme).c_str(), &port) == 0);
        REQUIRE(rpcrdma_client_new(loop, url_of(port, scheme).c_str(), program, 1, options, &client.pointer) == 0);
    }

    int start(std::span<const rpcrdma_piece> arguments = {}, const rpcrdma_call_options* options = nullptr) {
        return rpcrdma_client_call(client, 1, arguments.data(), arguments.size(), options, keep_error, &endings);
    }
    rpcrdma_request* next_request() {
        loop.run_until([&] { return !requests.empty(); });
        return std::exchange(requests, {}).front();
    }
    int next_ending() {
        loop.run_until([&] { return !endings.empty(); });
        return std::exchange(endings, {}).front();
    }

    std::vector<rpcrdma_request*> requests;
    std::vector<int> endings;
    test_loop loop;
    owned_server server;
    owned_client client;
};

std::ptrdiff_t count_entries(const char* folder) {
    return std::ranges::distance(std::filesystem::directory_iterator{folder});
}

TEST_CASE("the loop's descriptor shows calls, replies and deadlines, and nothing when all is idle") {
    owned_options options;
    REQUIRE(rpcrdma_options_new(&options.pointer) == 0);
    REQUIRE(rpcrdma_options_set(options, RPCRDMA_OPT_BUSY_POLL_US, GENERATE(0, 200)) == 0);
    both_ends ends{GENERATE("iwarp", "tcp"), options};
    REQUIRE(ends.start() == 0);
    CHECK(ends.endings.empty());
    answer(ends.next_request(), nullptr);
    CHECK(ends.next_ending() == 0);

    owned_call_options hasty;
    REQUIRE(rpcrdma_call_options_new(&hasty.pointer) == 0);
    REQUIRE(rpcrdma_call_options_set(hasty, RPCRDMA_CALL_TIMEOUT_MS, 200) == 0);
    REQUIRE(ends.start({}, hasty) == 0);
    CHECK(ends.next_ending() == RPCRDMA_TIMED_OUT);
    answer(ends.next_request(), nullptr);

    int runs = 0;
    while (ends.loop.has_work(20) && ++runs < 100'000) { rpcrdma_loop_run(ends.loop, 0); }
    CHECK(runs < 100'000);
}

TEST_CASE("a request can be answered after its server and its loop have gone, and calls end with their client") {
    both_ends ends;
    REQUIRE(ends.start() == 0);
    rpcrdma_request* const late = ends.next_request();
    REQUIRE(ends.start() == 0);
    ends.client.reset();
    ends.server.reset();
    CHECK(ends.endings.empty());
    ends.loop.reset();
    std::ranges::sort(ends.endings);
    CHECK(ends.endings == std::vector<int>{RPCRDMA_CLOSED_UNSENT, RPCRDMA_CLOSED});
    CHECK(rpcrdma_request_reply(late, nullptr, 0) == 0);
}

TEST_CASE("a server on two threads has each call answered by a third") {
    constexpr std::size_t calls = 400;
    std::array<test_loop, 3> loops;
    owned_server server;
    const auto hand_over = [](rpcrdma_request* request, void* worker) {
        rpcrdma_loop_post(
            static_cast<rpcrdma_loop*>(worker),
            [](void* call) { answer(static_cast<rpcrdma_request*>(call), nullptr); }, request);
    };
    std::uint16_t port = 0;
    REQUIRE(rpcrdma_server_new(std::array{loops[0].pointer, loops[1].pointer}.data(), 2, nullptr, &server.pointer) ==
            0);
    REQUIRE(rpcrdma_server_serve(server, program, 1, hand_over, loops[2].pointer) == 0);
    std::vector<std::jthread> threads;
    threads.reserve(loops.size());
    for (const test_loop& each : loops) {
        threads.emplace_back([&each](const std::stop_token& stop) {
            const std::stop_callback wake{stop, [&] { rpcrdma_loop_post(each, [](void*) {}, nullptr); }};
            while (!stop.stop_requested()) { rpcrdma_loop_run(each, -1); }
        });
    }
    REQUIRE(rpcrdma_server_listen(server, url_of(0).c_str(), &port) == 0);

    std::vector<int> endings;
    const test_loop mine;
    owned_options options;
    owned_client client;
    REQUIRE(rpcrdma_options_new(&options.pointer) == 0);
    REQUIRE(rpcrdma_options_set(options, RPCRDMA_OPT_CONNECTIONS, 4) == 0);
    REQUIRE(rpcrdma_client_new(mine, url_of(port).c_str(), program, 1, options, &client.pointer) == 0);
    for (std::size_t left = calls; left > 0; --left) {
        rpcrdma_client_call(client, 1, nullptr, 0, nullptr, keep_error, &endings);
    }
    mine.run_until([&] { return endings.size() == calls; });
    CHECK(endings == std::vector<int>(calls, 0));
    server.reset();
}

TEST_CASE("what is configured before a fork is started after it, by each side for itself") {
    const auto descriptors = count_entries("/proc/self/fd");
    const auto threads = count_entries("/proc/self/task");
    std::vector<int> endings;
    const test_loop loop;
    owned_server server;
    owned_client idle;
    owned<rpcrdma_pool, rpcrdma_pool_free> pool;
    REQUIRE(rpcrdma_pool_new(1 << 20, 0, &pool.pointer) == 0);
    REQUIRE(rpcrdma_server_new(&loop.pointer, 1, nullptr, &server.pointer) == 0);
    REQUIRE(rpcrdma_server_serve(server, program, 1, answer, nullptr) == 0);
    REQUIRE(rpcrdma_client_new(loop, "rdma://localhost", program, 1, nullptr, &idle.pointer) == 0);
    CHECK(count_entries("/proc/self/fd") == descriptors);
    CHECK(count_entries("/proc/self/task") == threads);

    const auto call_myself = [&] {
        owned_client client;
        std::uint16_t port = 0;
        bool started = rpcrdma_server_listen(server, url_of(0).c_str(), &port) == 0 &&
                       rpcrdma_client_new(loop, url_of(port).c_str(), program, 1, nullptr, &client.pointer) == 0;
        for (std::size_t made = 1; started && made <= 100; ++made) {
            started = rpcrdma_client_call(client, 0, nullptr, 0, nullptr, keep_error, &endings) == 0;
            while (started && endings.size() < made) { rpcrdma_loop_run(loop, -1); }
        }
        return endings == std::vector<int>(100, 0);
    };
    const pid_t child = ::fork();
    if (child == 0) { ::_exit(call_myself() ? 0 : 1); }
    CHECK(call_myself());
    int status = -1;
    CHECK(::waitpid(child, &status, 0) == child);
    CHECK(status == 0);
}

TEST_CASE("bad options and addresses are refused by name") {
    both_ends ends;
    owned_options options;
    owned_client client;
    owned_server server;
    REQUIRE(rpcrdma_options_new(&options.pointer) == 0);
    REQUIRE(rpcrdma_options_set(options, RPCRDMA_OPT_MAX_SENDS, (std::uint64_t{1} << 32) + 1) == 0);
    CHECK(rpcrdma_client_new(ends.loop, "tcp://localhost", program, 1, options, &client.pointer) > 0);
    CHECK(said("max_sends"));
    REQUIRE(rpcrdma_options_set(options, RPCRDMA_OPT_CREDITS, 0) == 0);
    CHECK(rpcrdma_server_new(&ends.loop.pointer, 1, options, &server.pointer) > 0);
    CHECK(said("credits"));
    CHECK(rpcrdma_server_new(nullptr, 0, nullptr, &server.pointer) != 0);
    CHECK(rpcrdma_client_new(ends.loop, "tcp://[", program, 1, nullptr, &client.pointer) == RPCRDMA_BAD_ADDRESS);
    CHECK(rpcrdma_client_new(ends.loop, nullptr, program, 1, nullptr, &client.pointer) == -EINVAL);
    CHECK(rpcrdma_server_serve(ends.server, program, 2, answer, nullptr) == -EINVAL);

    std::uint16_t port = 0;
    REQUIRE(rpcrdma_server_listen(ends.server, url_of(0).c_str(), &port) == 0);
    CHECK(rpcrdma_server_listen(ends.server, url_of(port).c_str(), nullptr) == RPCRDMA_ADDRESS_IN_USE);
    CHECK(said(url_of(port)));
    for (const int code : {INT32_MIN, -ENOMEM, 0, 999, INT32_MAX}) { CHECK(*rpcrdma_strerror(code) != '\0'); }
}

TEST_CASE("every duration can be as long as its type allows, or is refused") {
    const auto name = GENERATE(RPCRDMA_OPT_BUSY_POLL_US, RPCRDMA_OPT_CONNECT_TIMEOUT_MS, RPCRDMA_OPT_STALL_TIMEOUT_MS,
                               RPCRDMA_OPT_CALL_TIMEOUT_MS, RPCRDMA_OPT_MAX_RECONNECT_DELAY_MS,
                               RPCRDMA_OPT_KEEP_ALIVE_MS, RPCRDMA_OPT_REPLY_CACHE_LIFETIME_S);
    CAPTURE(name);
    const test_loop loop;
    owned_options options;
    owned_client client;
    owned_server server;
    REQUIRE(rpcrdma_options_new(&options.pointer) == 0);
    REQUIRE(rpcrdma_options_set(options, name, INT64_MAX) == 0);
    if (rpcrdma_client_new(loop, "tcp://localhost", program, 1, options, &client.pointer) != 0 ||
        rpcrdma_server_new(&loop.pointer, 1, options, &server.pointer) != 0) {
        CHECK(said("range"));
        return;
    }
    both_ends ends{"iwarp", options};
    REQUIRE(ends.start() == 0);
    answer(ends.next_request(), nullptr);
    CHECK(ends.next_ending() == 0);
}

TEST_CASE("pieces that make no XDR fail their call, or become SYSTEM_ERR") {
    both_ends ends;
    std::array<char, 4> data{};
    const rpcrdma_piece odd{{data.data(), 3, nullptr}, RPCRDMA_ENCODED};
    const rpcrdma_piece item{{data.data(), 4, nullptr}, RPCRDMA_ITEM};
    const rpcrdma_piece stray{{data.data(), 4, nullptr}, RPCRDMA_ITEM_CONTINUED};
    const auto wrong = GENERATE_COPY(std::vector{odd}, std::vector{odd, item}, std::vector{stray});
    CHECK(ends.start(wrong) == -EINVAL);

    REQUIRE(ends.start() == 0);
    CHECK(rpcrdma_request_reply(ends.next_request(), wrong.data(), wrong.size()) == -EINVAL);
    CHECK(ends.next_ending() == RPCRDMA_SYSTEM_ERROR);
}

TEST_CASE("a reader refuses what is not there, and a Read chunk that nothing took", "[rfc8166-6.1]") {
    both_ends ends;
    std::vector<char> data(10'000);
    std::array<unsigned char, 8> words{0, 0, 0, 9, 0, 0, 0x27, 0x10};
    REQUIRE(ends.start(std::array<rpcrdma_piece, 2>{{{{words.data(), 8, nullptr}, RPCRDMA_ENCODED},
                                                     {{data.data(), data.size(), nullptr}, RPCRDMA_ITEM}}}) == 0);
    rpcrdma_request* const request = ends.next_request();
    rpcrdma_reader reader = rpcrdma_request_arguments(request);
    rpcrdma_bytes item{};
    std::uint32_t word = 0;
    CHECK(rpcrdma_read_item(&reader, &item) == RPCRDMA_GARBAGE_ARGUMENTS);
    CHECK(rpcrdma_read_u32(&reader, &word) == 0);
    CHECK(word == 9);
    CHECK(rpcrdma_read_end(&reader) == RPCRDMA_GARBAGE_ARGUMENTS);
    CHECK(rpcrdma_read_item(&reader, &item) == 0);
    CHECK(item.size == data.size());
    CHECK(rpcrdma_read_end(&reader) == 0);
    reader.offset = SIZE_MAX;
    CHECK(rpcrdma_read_u32(&reader, &word) == RPCRDMA_GARBAGE_ARGUMENTS);
    CHECK(rpcrdma_reader_stream(&reader).size == 0);
    answer(request, nullptr);
    CHECK(ends.next_ending() == 0);
}

TEST_CASE("a handler that throws before it has answered costs its connection") {
    both_ends ends;
    const auto keep_and_throw = [](rpcrdma_request* request, void* all) {
        keep_request(request, all);
        throw 1;
    };
    owned_server server;
    owned_client client;
    std::uint16_t port = 0;
    REQUIRE(rpcrdma_server_new(&ends.loop.pointer, 1, nullptr, &server.pointer) == 0);
    REQUIRE(rpcrdma_server_serve_others(server, keep_and_throw, &ends.requests) == 0);
    REQUIRE(rpcrdma_server_listen(server, url_of(0).c_str(), &port) == 0);
    REQUIRE(rpcrdma_client_new(ends.loop, url_of(port).c_str(), program, 1, nullptr, &client.pointer) == 0);
    REQUIRE(rpcrdma_client_call(client, 1, nullptr, 0, nullptr, keep_error, &ends.endings) == 0);
    CHECK(ends.next_ending() == RPCRDMA_CONNECTION_LOST);
    answer(ends.next_request(), nullptr);
}

TEST_CASE("freeing a loop runs all that is left even if some of it throws") {
    test_loop loop;
    bool ran = false;
    rpcrdma_loop_post(loop, [](void*) { throw 1; }, nullptr);
    rpcrdma_loop_post(loop, [](void* flag) { *static_cast<bool*>(flag) = true; }, &ran);
    loop.reset();
    CHECK(ran);
}

TEST_CASE("a loop refuses to run inside itself, and lets no exception out") {
    const test_loop loop;
    static int inner = 0;
    rpcrdma_loop_post(loop, [](void* self) { inner = rpcrdma_loop_run(static_cast<rpcrdma_loop*>(self), 0); }, loop);
    CHECK(rpcrdma_loop_run(loop, 0) == 0);
    CHECK(inner == -EDEADLK);

    rpcrdma_loop_post(loop, [](void*) { throw std::runtime_error{"from C++"}; }, nullptr);
    rpcrdma_loop_post(loop, [](void*) { inner = 1; }, nullptr);
    CHECK(rpcrdma_loop_run(loop, 0) == -EIO);
    loop.run_until([] { return inner == 1; });
}

}  // namespace
