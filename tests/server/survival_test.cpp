/// Callbacks that throw and things that run out: each costs a call or a connection, and the error names the cause.

#include "tests/support/endpoints.hpp"
#include "transport/loop/epoll_loop.hpp"

#include <rpcrdma/xdr/arena.hpp>

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

namespace rpcrdma::test {
namespace {

/// What is thrown: no std::exception.
struct tantrum {};
struct undecodable {};

}  // namespace
}  // namespace rpcrdma::test

template <>
struct rpcrdma::xdr::codec<rpcrdma::test::undecodable> {
    static void decode(decoder& /*in*/, test::undecodable& /*value*/) { throw test::tantrum{}; }
};

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;

constexpr call_options by_hand{.program = manual_program};

struct log_lines {
    [[nodiscard]] log_sink sink() {
        return [this](log_level /*level*/, std::string_view line) { all.emplace_back(line); };
    }
    [[nodiscard]] auto count(std::string_view part) const {
        return std::ranges::count_if(all, [&](const std::string& line) { return line.find(part) != line.npos; });
    }

    std::vector<std::string> all;
};

/// While this lives, the process can open no descriptor.
class no_descriptors {
public:
    no_descriptors() {
        REQUIRE(::getrlimit(RLIMIT_NOFILE, &before_) == 0);
        const rlimit none{0, before_.rlim_max};
        REQUIRE(::setrlimit(RLIMIT_NOFILE, &none) == 0);
    }
    no_descriptors(const no_descriptors&) = delete;
    no_descriptors& operator=(const no_descriptors&) = delete;
    ~no_descriptors() { ::setrlimit(RLIMIT_NOFILE, &before_); }

private:
    rlimit before_{};
};

/// While this lives, no thread can start, because its stack would not fit.
class no_threads {
public:
    no_threads() {
        pthread_attr_t huge;
        REQUIRE(::pthread_getattr_default_np(&before_) == 0);
        REQUIRE(::pthread_attr_init(&huge) == 0);
        REQUIRE(::pthread_attr_setstacksize(&huge, SIZE_MAX / 4 + 1) == 0);
        REQUIRE(::pthread_setattr_default_np(&huge) == 0);
        ::pthread_attr_destroy(&huge);
    }
    no_threads(const no_threads&) = delete;
    no_threads& operator=(const no_threads&) = delete;
    ~no_threads() {
        ::pthread_setattr_default_np(&before_);
        ::pthread_attr_destroy(&before_);
    }

private:
    pthread_attr_t before_{};
};

TEST_CASE("a log that throws costs its lines", "[survival]") {
    int lines = 0;
    const connection_options noisy{.log = [&](log_level, std::string_view) {
        ++lines;
        throw tantrum{};
    }};
    sim_world place;
    test_server server{place, {.connection = noisy}};
    test_client client{place, server.bound, {.connection = noisy}};
    client.call(ping::null);
    CHECK(lines == 2);
}

TEST_CASE("a placer that throws leaves the chunk to the library", "[survival]") {
    log_lines log;
    sim_world place;
    const auto refuse = [](const chunk_arrival&) -> xdr::bytes { throw tantrum{}; };
    test_server server{place, {.connection = {.log = log.sink()}, .place_chunk = refuse}};
    test_client client{place, server.bound};
    const ping::blob sent{1, on_heap(20'000), 2};
    CHECK(client.call(ping::echo, sent)->data == sent.data);
    CHECK(log.count("place_chunk threw") == 1);
}

TEST_CASE("what throws when a connection ends keeps nothing else from hearing of it", "[survival]") {
    log_lines log;
    sim_world place;
    test_server server{place, {.connection = {.log = log.sink()}}};
    test_client client{place, server.bound, {.connection = {.log = log.sink()}, .on_disconnect = [](std::error_code) {
                                                 throw tantrum{};
                                             }}};
    const auto call = client.start(ping::null, {}, {.program = manual_program, .resend = true});
    const request held = server.next_request();
    held.peer().on_close([] { throw tantrum{}; });
    held.peer().on_close([] { throw std::runtime_error{"the second"}; });
    place.net.cut();

    server.next_request().reply();
    CHECK_FALSE(client.wait(call));
    CHECK(log.count("a close event threw: not a std::exception") == 1);
    CHECK(log.count("a close event threw: the second") == 1);
    CHECK(log.count("on_disconnect threw") == 1);
}

TEST_CASE("the completion of a call back that throws costs the call that it holds", "[survival]") {
    sim_world place;
    test_server server{place};
    test_client client{place, server.bound};
    const auto call = client.start(ping::null, {}, by_hand);
    auto held = std::make_shared<request>(server.next_request());
    const peer caller = held->peer();
    const bool encodes = GENERATE(false, true);
    caller.call(1, 1, procedure<xdr::bounded<std::string, 1>>{}, {std::string(encodes ? 1 : 2, 'x')}, {},
                [kept = std::move(held)](std::error_code, const auto&) { throw tantrum{}; });
    CHECK(client.wait(call) == errc::system_error);
    client.call(ping::null);
    CHECK(client.counts().connections == 1);
}

TEST_CASE("completions of connecting and of a server's questions that throw stay inside the loop", "[survival]") {
    log_lines log;
    sim_world place;
    test_server server{place, {.connection = {.log = log.sink()}}};
    test_client client{place, server.bound, {.connection = {.log = log.sink()}}};
    for (int count = 0; count < 2; ++count) {
        client.core->connect([](std::error_code) { throw tantrum{}; });
    }
    client.call(ping::null);
    server.core().take_snapshot([](std::error_code, const snapshot&) { throw tantrum{}; });
    server.core().shut_down(1s, [](std::error_code) { throw tantrum{}; });
    place.settle();
    CHECK(log.count("a completion threw") == 4);
}

TEST_CASE("a codec that throws makes bad results", "[survival]") {
    sim_world place;
    test_server server{place};
    test_client client{place, server.bound};
    CHECK(client.wait(client.start(procedure<xdr::none, undecodable>{})) == errc::bad_results);
}

TEST_CASE("an arena's callbacks may throw", "[survival]") {
    std::array<std::byte, 64> memory{};
    int calls = 0;
    const auto hook = [&] {
        ++calls;
        throw tantrum{};
    };
    static_cast<void>(xdr::arena{memory, hook}.slice(0, 8, hook));
    CHECK(calls == 2);
}

TEST_CASE("a pool at its limit is named as such and still lets an error out", "[survival][limits]") {
    log_lines log;
    sim_world place;
    test_server server{place, {.connection = {.credits = 2, .max_pool_bytes = 256 * 1024, .log = log.sink()}}};
    test_client client{place, server.bound};
    const auto hog = client.start(ping::echo, {1, on_heap(256 * 1024), 2}, by_hand);
    request held = server.next_request();
    const ping::blob kept = held.decode<ping::blob>().value();
    held.fail(errc::system_error);
    CHECK(client.wait(hog) == errc::system_error);

    CHECK(client.wait(client.start(ping::echo, {1, on_heap(20'000), 2})) == errc::system_error);
    CHECK(log.count(make_error_code(errc::pool_exhausted).message()) == 1);
    CHECK(client.counts().connections == 1);
}

TEST_CASE("a lack of locked memory is logged with the amount that is needed", "[survival][limits]") {
    log_lines log;
    sim_world place;
    test_server server{place};
    test_client client{place, server.bound, {.connection = {.log = log.sink()}}};
    const bool is_connected = GENERATE(false, true);
    if (is_connected) { client.call(ping::null); }
    place.net.inject({.at = is_connected ? sim::step::register_remote : sim::step::register_local,
                      .persistent = true,
                      .side = sim::role::client,
                      .error = errc::memlock_exhausted});
    CHECK(client.wait(client.start(ping::write, {.data = on_heap(1 << 20)})) == errc::memlock_exhausted);
    CHECK(log.count(is_connected ? "about 2304 KiB are needed" : "about 1279 KiB are needed") == 1);
}

TEST_CASE("a lack of descriptors is named and passes", "[survival][limits]") {
    log_lines log;
    const auto place = make_real_world({GENERATE(transport::iwarp, transport::tcp), "127.0.0.1", 0});
    test_server server{*place, {.connection = {.log = log.sink()}}};
    test_client client{*place, server.bound};
    {
        const no_descriptors lack;
        CHECK(client.wait(client.start(ping::null)) == errc::descriptors_exhausted);
        CHECK(server.core().listen(place->local()).error() == errc::descriptors_exhausted);
    }
    test_client late{*place, server.bound};
    const auto call = late.start(ping::null);  // Its socket is open, and the server has yet to accept it.
    {
        const no_descriptors lack;
        const auto end = place->event_loop()->now() + 250ms;
        REQUIRE(place->run_until([&] { return place->event_loop()->now() > end && log.count("ulimit -n") > 0; }));
    }
    CHECK_FALSE(late.wait(call));
    CHECK(log.count("ulimit -n") == 1);
}

TEST_CASE("a loop that lacks descriptors for its first client says so", "[survival][limits]") {
    log_lines log;
    const auto place = make_real_world({transport::tcp, "127.0.0.1", 0});
    const auto second_loop = std::make_shared<detail::epoll_loop>();
    {
        detail::server_core server{{place->event_loop(), second_loop}, {}, {.connection = {.log = log.sink()}}};
        const address bound = server.listen(place->local()).value().front();
        test_client first{*place, bound};
        CHECK(first.wait(first.start(ping::null)) == errc::program_unavailable);

        test_client second{*place, bound};
        second.start(ping::null);
        REQUIRE(place->run_until([&] {
            {
                const no_descriptors lack;
                second_loop->finish();
            }
            return log.count("could not accept") > 0;
        }));
        CHECK(log.count("ulimit -n") == 1);
    }
    second_loop->finish();
}

TEST_CASE("a lack of threads is named", "[survival][limits]") {
    const auto place = make_real_world({transport::tcp, "127.0.0.1", 0});
    test_server server{*place};
    test_client client{*place, {transport::tcp, "localhost", server.bound.port}};
    const no_threads lack;
    CHECK(client.wait(client.start(ping::null)) == errc::threads_exhausted);
}

}  // namespace
}  // namespace rpcrdma::test
