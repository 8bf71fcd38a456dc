/// The server's Asio face and its requests, through installed headers alone.

#include "tests/support/catch.hpp"
#include "tests/support/words.hpp"

#include <rpcrdma/client.hpp>
#include <rpcrdma/server.hpp>
#include <rpcrdma/xdr/arena.hpp>

#include <boost/asio/bind_executor.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/thread_pool.hpp>

#include <mutex>
#include <set>
#include <thread>

namespace rpcrdma::test {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;

constexpr std::uint32_t program = 0x20000001;
constexpr procedure<> null{};
constexpr procedure<xdr::eligible<>, xdr::eligible<>> echo{
    .number = 1,
    .bound = [](const xdr::eligible<>& data) { return reply_bound{4, {static_cast<std::uint32_t>(data.size())}}; }};

void serve_echo(request call) { call.reply(call.decode<xdr::eligible<>>().value()); }

struct setting {
    void start(request_handler handler, const server_options& options = {},
               std::vector<asio::any_io_executor> executors = {}) {
        if (executors.empty()) { executors.emplace_back(io.get_executor()); }
        serving.emplace(executors, options);
        serving->serve(program, 1, std::move(handler));
        where = serving->listen("iwarp://127.0.0.1:0").front();
        calling.emplace(io.get_executor(), where, program, 1);
    }
    void run_until(const std::function<bool()>& done) {
        while (!done()) { REQUIRE(io.run_one_for(60s) == 1); }
    }
    template <class Arguments, class Results>
    reply<Results> call(const procedure<Arguments, Results>& called, std::type_identity_t<Arguments> arguments = {},
                        const call_options& options = {}) {
        std::optional<reply<Results>> ended;
        calling->async_call(called, std::move(arguments), options,
                            [&](boost::system::error_code outcome, reply<Results> got) {
                                error = outcome;
                                ended = std::move(got);
                            });
        run_until([&] { return ended.has_value(); });
        return std::move(*ended);
    }
    /// Returns how many came back right.
    int echo_many(std::span<client> clients, int count) {
        int ended = 0;
        int right = 0;
        for (int index = 0; index < count; ++index) {
            const xdr::bytes data = xdr::bytes::copy_of(pattern(std::size_t{37} * index, index));
            clients[index % clients.size()].async_call(
                echo, data, [&, data](boost::system::error_code outcome, reply<xdr::eligible<>> got) {
                    ++ended;
                    right += !outcome && *got == data ? 1 : 0;
                });
        }
        run_until([&] { return ended == count; });
        return right;
    }

    asio::io_context io;
    asio::thread_pool pool{3};
    std::optional<server> serving;
    address where;
    std::optional<client> calling;
    std::error_code error;
};

TEST_CASE_METHOD(setting, "requests are answered later from other threads", "[threads]") {
    start([this](request call) {
        asio::post(pool, [held = std::move(call)]() mutable { serve_echo(std::move(held)); });
    });
    CHECK(echo_many({&*calling, 1}, 1000) == 1000);
}

TEST_CASE_METHOD(setting, "connections are dealt among the executors and each stays on its own", "[threads]") {
    const std::array strands{asio::make_strand(pool), asio::make_strand(pool)};
    std::mutex mutex;
    std::array<std::set<std::uint16_t>, 2> ports;
    start(
        [&](request call) {
            {
                const std::lock_guard lock{mutex};
                ports[strands[0].running_in_this_thread() ? 0 : 1].insert(call.connection().remote.port);
            }
            serve_echo(std::move(call));
        },
        {}, {strands[0], strands[1]});
    std::vector<client> clients;
    while (clients.size() < 6) { clients.emplace_back(io.get_executor(), where, program, 1); }
    CHECK(echo_many(clients, 600) == 600);

    serving.reset();
    pool.join();
    CHECK(ports[0].size() == 3);
    CHECK(ports[1].size() == 3);
}

TEST_CASE_METHOD(setting, "threads share the budget and the cache and may answer while the server closes",
                 "[threads]") {
    std::atomic<int> seen = 0;
    serving.emplace(std::vector<asio::any_io_executor>{asio::make_strand(pool), asio::make_strand(pool)},
                    server_options{.max_fetched_bytes = 20'000});
    serving->serve(program, 1,
                   [&](request call) {
                       ++seen;
                       asio::post(pool, [held = std::move(call)]() mutable { serve_echo(std::move(held)); });
                   },
                   {.cached_procedures = {echo.number}});
    where = serving->listen("iwarp://127.0.0.1:0").front();
    calling.emplace(io.get_executor(), where, program, 1, client_options{.connections = 4, .max_sends = 1});
    CHECK(echo_many({&*calling, 1}, 600) == 600);

    const bool gently = GENERATE(false, true);
    std::optional<boost::system::error_code> drained;
    for (int index = 0; index < 400; ++index) {
        calling->async_call(echo, xdr::bytes::copy_of(pattern(9000)),
                            [](boost::system::error_code, reply<xdr::eligible<>>) {});
    }
    run_until([&] { return seen >= 650; });
    if (gently) {
        serving->async_shutdown(60s,
                                asio::bind_executor(io, [&](boost::system::error_code outcome) { drained = outcome; }));
        run_until([&] { return drained.has_value(); });
        CHECK_FALSE(*drained);
    }
    serving.reset();
    pool.join();
}

TEST_CASE_METHOD(setting, "a connection that floods leaves the loop to others and to timers", "[fairness]") {
    // The flood ends by itself, so whoever it starves waits for far more than a fair number of its calls.
    constexpr std::size_t flood_calls = 100'000;
    constexpr std::size_t fair_calls = flood_calls / 10;
    std::size_t flooded = 0;
    start([](request call) { call.reply(); }, {.connection = {.busy_poll = 1s}});
    client flood{io.get_executor(), where, program, 1, {.connection = {.busy_poll = 1s}}};
    std::function<void()> again = [&] {
        flood.async_call(null, {}, [&](boost::system::error_code outcome, reply<xdr::none>) {
            if (++flooded < flood_calls && !outcome) { again(); }
        });
    };
    for (int lane = 0; lane < 256; ++lane) { again(); }
    run_until([&] { return flooded > 1000; });
    REQUIRE(flooded < fair_calls);

    std::size_t before = flooded;
    call(null);
    CHECK_FALSE(error);
    CHECK(flooded - before < fair_calls);

    before = flooded;
    bool fired = false;
    asio::steady_timer timer{io, 0ms};
    timer.async_wait([&](boost::system::error_code) { fired = true; });
    run_until([&] { return fired; });
    CHECK(flooded - before < fair_calls);
}

TEST_CASE("a request outlives its server and its context", "[teardown]") {
    request held;
    {
        setting all;
        all.start([&](request call) { held = std::move(call); });
        all.calling->async_call(echo, xdr::bytes::copy_of(pattern(9000)),
                                [](boost::system::error_code, reply<xdr::eligible<>>) {});
        all.run_until([&] { return static_cast<bool>(held); });
    }
    CHECK(same(held.decode<xdr::eligible<>>()->span(), pattern(9000)));
    CHECK(held.connection().device == "tcp");
    held.reply(std::string(9000, 'x'));
    CHECK_FALSE(held);
    CHECK_THROWS_AS(held.reply(), std::logic_error);
}

TEST_CASE_METHOD(setting, "a handler that fails costs its call and is logged", "[errors]") {
    std::string logged;
    const log_sink keep = [&](log_level level, std::string_view line) {
        logged += level == log_level::error ? line : "";
    };
    start(
        [](request call) {
            if (call.procedure() == 1) { throw std::runtime_error{"my own fault"}; }
            call.reply(xdr::bounded<std::string, 2>{call.procedure() == 2 ? "too long" : "ok"});
        },
        {.connection = {.log = keep}});

    call(procedure<>{1});
    CHECK(error == errc::system_error);
    CHECK(logged.ends_with("my own fault"));
    call(procedure<>{2});
    CHECK(error == errc::system_error);
    CHECK(logged.find("do not encode") != std::string::npos);
    CHECK(*call(procedure<xdr::none, std::string>{3}) == "ok");
    serving.reset();
    io.poll();
}

TEST_CASE_METHOD(setting, "credentials and verifiers pass both ways and can be refused", "[rfc5531-8.2]") {
    start([](request call) {
        const auto caller = decode_auth_sys(call.credential());
        if (!caller) { return call.deny(auth_status::too_weak); }
        call.set_verifier(call.verifier());
        call.reply(caller->uid + call.xid());
    });
    const opaque_auth credential = make_credential({.uid = 1000}).value();
    const opaque_auth verifier{auth_flavor{77}, xdr::bytes::copy_of(pattern(399))};
    const auto got =
        call(procedure<xdr::none, std::uint32_t>{}, {}, {.xid = 5, .credential = &credential, .verifier = &verifier});
    CHECK(*got == 1005);
    CHECK(got.header().verifier.flavor == verifier.flavor);
    CHECK(got.header().verifier.body == verifier.body);

    CHECK(call(null).header().auth == auth_status::too_weak);
    CHECK(error == errc::auth_error);
}

TEST_CASE_METHOD(setting, "raw calls see the reduced stream and the placed items", "[raw][rfc8166-3.4.4]") {
    const blob data = pattern(9001);
    xdr::buffer encoded{xdr::bytes::copy_of(to_bytes(words{7} + opaque(data) + words{9}))};
    encoded.mark_eligible(8, data.size());
    start([&](request call) {
        const xdr::message& arguments = call.arguments();
        CHECK(to_words(arguments.stream.span()) == words{7, 9001, 9});
        REQUIRE(arguments.items.size() == 1);
        CHECK(arguments.items[0].offset == 8);
        CHECK(arguments.items[0].position == 48);
        CHECK(call.write_chunk_bytes(0) >= 10'000);
        CHECK_FALSE(call.write_chunk_bytes(1));
        CHECK(call.max_results_bytes() == 5120 - 28 - 24 - 24);
        call.reply(encoded);
    });
    const auto got = call(raw_procedure{5}, encoded, {.bound = reply_bound{12, {10'000}}});
    CHECK(to_words(got->stream.span()) == words{7, 9001, 9});
    REQUIRE(got->items.size() == 1);
    CHECK(same(got->items[0].data.span(), data));
}

TEST_CASE_METHOD(setting, "a server can choose where a Read chunk lands", "[placement]") {
    blob memory(10'000);
    const xdr::arena cache{memory};
    const chunk_placer place = [&](const chunk_arrival& chunk) {
        CHECK(chunk.program == program);
        CHECK(chunk.procedure == echo.number);
        CHECK(to_words(chunk.arguments) == words{static_cast<std::uint32_t>(chunk.size)});
        return cache.slice(0, memory.size());
    };
    start(serve_echo, {.place_chunk = place});
    for (const std::size_t size : {10'000U, 10'001U}) {
        CHECK(same(call(echo, xdr::bytes::copy_of(pattern(size, size == 10'000 ? 1 : 2)))->span(),
                   pattern(size, size == 10'000 ? 1 : 2)));
        CHECK(same(memory, pattern(10'000, 1)));
    }
}

TEST_CASE_METHOD(setting, "a reply copies borrowed memory before it returns", "[memory]") {
    start([](request call) {
        blob memory = pattern(50'000);
        call.reply(xdr::eligible<>{xdr::bytes::borrow(memory)});
        fill(memory, 9);
    });
    CHECK(same(call(echo, {}, {.bound = reply_bound{4, {50'000}}})->span(), pattern(50'000)));
}

TEST_CASE_METHOD(setting, "a client that is not admitted reaches no handler", "[admit]") {
    bool admits = false;
    int served = 0;
    start(
        [&](request call) {
            ++served;
            call.reply();
        },
        {.admit = [&](const connection_info& client) { return admits && client.remote.host == "127.0.0.1"; }});
    call(null);
    CHECK(error == errc::connection_lost);
    CHECK(served == 0);
    admits = true;
    call(null);
    CHECK_FALSE(error);
    CHECK(served == 1);
}

TEST_CASE_METHOD(setting, "a client that leaves after its MPA Request is admitted by its address", "[admit]") {
    std::vector<std::string> asked;
    start(serve_echo, {.admit = [&](const connection_info& client) {
              asked.push_back(client.remote.host);
              return true;
          }});
    asio::ip::tcp::socket rude{io};
    rude.connect({asio::ip::make_address(where.host), where.port});
    rude.send(asio::buffer("MPA ID Req Frame\0\1\0\0", 20));
    rude.close();
    run_until([&] { return !asked.empty(); });
    CHECK(asked.front() == "127.0.0.1");
}

TEST_CASE_METHOD(setting, "an admit that throws costs that connection alone", "[admit]") {
    bool throws = true;
    start([](request call) { call.reply(); },
          {.admit = [&](const connection_info&) { return throws ? throw std::runtime_error{"no"} : true; }});
    call(null);
    CHECK(error == errc::connection_lost);
    throws = false;
    call(null);
    CHECK_FALSE(error);
}

TEST_CASE_METHOD(setting, "listening reports what it bound or why it could not", "[listen]") {
    start(serve_echo);
    CHECK(where.scheme == transport::iwarp);
    CHECK(where.port != 0);
    CHECK(serving->try_listen(where).error() == errc::address_in_use);
    CHECK(serving->try_listen({transport::iwarp, "203.0.113.9", 0}).error() == errc::address_not_local);
    CHECK(serving->listen("rdma://127.0.0.1:0").front().scheme != transport::rdma);
    CHECK_THROWS_AS(serving->listen("iwarp://127.0.0.1:99999"), std::system_error);
    CHECK_THROWS_AS(serving->serve(program, 2, serve_echo), std::logic_error);
    serving->close();
    CHECK(serving->try_listen(where).error() == errc::closed);
}

}  // namespace
}  // namespace rpcrdma::test
