/// The client's Asio face, through installed headers alone.

#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"

#include <rpcrdma/backchannel.hpp>
#include <rpcrdma/client.hpp>
#include <rpcrdma/server.hpp>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>

namespace rpcrdma::test {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using namespace std::chrono_literals;

constexpr std::uint32_t program = 0x20000001;
constexpr procedure<std::string, std::string> shout{.number = 1};
constexpr procedure<> never{.number = 2};

struct setting {
    setting() {
        serving.serve(program, 1, [this](request call) {
            if (call.procedure() == never.number) { return held.push_back(std::move(call)); }
            call.reply(call.decode<std::string>().value() + "!");
        });
        where = serving.listen("iwarp://127.0.0.1:0").front();
        calling.emplace(io.get_executor(), where, program, 1);
    }
    void run_until(const std::function<bool()>& done) {
        while (!done()) { REQUIRE(io.run_one_for(60s) == 1); }
    }

    asio::io_context io;
    server serving{io.get_executor()};
    address where;
    std::vector<request> held;
    std::optional<client> calling;
    std::string heard;
};

TEST_CASE_METHOD(setting, "a call takes any completion token", "[asio]") {
    const auto keep = [&](error_code error, reply<std::string> got) { heard = error ? error.message() : *got; };
    SECTION("a function that can only be moved") {
        calling->async_call(shout, "hey",
                            [keep, only = std::make_unique<int>()](error_code error, reply<std::string> got) {
                                keep(error, std::move(got));
                            });
    }
    SECTION("a deferred operation, which keeps its arguments") {
        auto later = calling->async_call(shout, std::string{"hey"}, asio::deferred);
        std::move(later)(keep);
    }
    SECTION("a future") {
        auto future = calling->async_call(shout, "hey", asio::use_future);
        run_until([&] { return future.wait_for(0s) == std::future_status::ready; });
        heard = *future.get();
    }
    run_until([&] { return !heard.empty(); });
    CHECK(heard == "hey!");
}

asio::awaitable<void> converse(client& calling, std::string& heard) {
    const std::string word = "hey";
    const auto first = co_await calling.async_call(shout, word, asio::use_awaitable);
    const auto [error, second] =
        co_await calling.async_call(shout, word, {.version = 2}, asio::as_tuple(asio::use_awaitable));
    CHECK(error == errc::version_unavailable);
    CHECK(second.header().versions.high == 1);
    try {
        co_await calling.async_call(shout, word, {.program = 5}, asio::use_awaitable);
    } catch (const boost::system::system_error& thrown) {
        CHECK_FALSE(may_have_run(thrown.code()));
        heard = *first + " " + thrown.code().message();
    }
}

TEST_CASE_METHOD(setting, "a coroutine gets results and errors", "[asio]") {
    asio::co_spawn(io, converse(*calling, heard), asio::detached);
    run_until([&] { return !heard.empty(); });
    CHECK(heard == "hey! " + make_error_code(errc::program_unavailable).message());
}

TEST_CASE_METHOD(setting, "a handler runs on its own executor and keeps that running", "[asio]") {
    asio::io_context elsewhere;
    calling->async_call(shout, "hey",
                        asio::bind_executor(elsewhere, [&](error_code, reply<std::string> got) { heard = *got; }));
    elsewhere.poll();
    CHECK_FALSE(elsewhere.stopped());
    run_until([&] { return calling->statistics().total.inline_replies == 1; });
    CHECK(heard.empty());
    elsewhere.run();
    CHECK(heard == "hey!");
}

TEST_CASE_METHOD(setting, "a client finds a host by name and falls back to iwarp on a strand", "[asio]") {
    client named{asio::make_strand(io), "rdma://localhost:" + std::to_string(where.port), program, 1};
    std::optional<error_code> outcome;
    CHECK_FALSE(named.connection());
    named.async_connect([&](error_code error) { outcome = error; });
    run_until([&] { return outcome.has_value(); });
    REQUIRE_FALSE(*outcome);
    CHECK(named.connection()->remote == where);
    CHECK(named.granted_credits() == 1);
}

TEST_CASE_METHOD(setting, "only terminal cancellation ends a call that the server has seen", "[asio][cancellation]") {
    std::array<asio::cancellation_signal, 2> signals;
    std::array<error_code, 2> ends;
    for (std::size_t index = 0; index < signals.size(); ++index) {
        calling->async_call(
            never, {},
            asio::bind_cancellation_slot(signals[index].slot(),
                                         [&, index](error_code error, reply<xdr::none>) { ends[index] = error; }));
    }
    run_until([&] { return !held.empty(); });
    for (auto& each : signals) { each.emit(asio::cancellation_type::total); }
    run_until([&] { return ends[1].failed(); });
    CHECK_FALSE(ends[0]);
    CHECK(ends[1] == asio::error::operation_aborted);

    signals[0].emit(asio::cancellation_type::terminal);
    CHECK_FALSE(ends[0]);
    run_until([&] { return ends[0].failed(); });
    CHECK(ends[0] == asio::error::operation_aborted);
    CHECK(may_have_run(ends[0]));
    CHECK_FALSE(signals[0].slot().has_handler());
    CHECK(held.size() == 1);
}

TEST_CASE_METHOD(setting, "a server calls back with a completion token", "[asio][rfc8167]") {
    calling->serve(7, 1, [](request call) { call.reply(call.decode<std::string>().value() + "?"); });
    calling->async_call(never, {}, asio::detached);
    run_until([&] { return !held.empty(); });
    const backchannel back{io.get_executor(), held[0].peer(), 7, 1};
    back.async_call(shout, "hey", [&](error_code, reply<std::string> got) { heard = *got; });
    run_until([&] { return !heard.empty(); });
    CHECK(heard == "hey?");

    // A client that serves comes back by itself.
    held[0].peer().close();
    run_until([&] { return calling->statistics().total.connections == 2; });
    error_code late;
    back.async_call(shout, "hey", [&](error_code error, reply<std::string>) { late = error; });
    CHECK_FALSE(late);
    run_until([&] { return late.failed(); });
    CHECK(late == errc::closed_unsent);
}

TEST_CASE_METHOD(setting, "a client of several addresses connects to each that answers", "[connections]") {
    const address second = serving.listen("tcp://127.0.0.1:0").front();
    const address gone = server{io.get_executor()}.listen("iwarp://127.0.0.1:0").front();
    client spread{io.get_executor(), {gone, where, second}, program, 1};
    spread.async_connect(asio::detached);
    run_until([&] { return spread.statistics().total.connections == 2; });
    spread.async_call(never, {}, asio::detached);
    spread.async_call(never, {}, asio::detached);
    run_until([&] { return held.size() == 2; });
    CHECK(held[0].connection().local.scheme != held[1].connection().local.scheme);
}

TEST_CASE_METHOD(setting, "a completion may destroy its client", "[asio][teardown]") {
    std::vector<error_code> ends;
    calling->async_call(shout, "hey", [&](error_code, reply<std::string>) {});
    calling->async_call(never, {}, [&](error_code error, reply<xdr::none>) { ends.push_back(error); });
    calling->async_call(shout, "hey", [&](error_code, reply<std::string>) {
        calling->async_call(shout, "unsent", {.xid = 1},
                            [&](error_code error, reply<std::string>) { ends.push_back(error); });
        calling.reset();
        serving.close();
    });
    io.run_for(60s);
    CHECK(io.stopped());
    CHECK(ends.size() == 2);
    CHECK(std::ranges::count(ends, errc::closed) == 1);
    CHECK(std::ranges::count(ends, errc::closed_unsent) == 1);
}

TEST_CASE_METHOD(setting, "an exception from a completion comes out of run and costs nothing else", "[asio]") {
    calling->async_call(shout, "one", [](error_code, reply<std::string>) { throw std::runtime_error{"mine"}; });
    calling->async_call(shout, "two", [&](error_code, reply<std::string> got) { heard = *got; });
    CHECK_THROWS_AS(io.run_for(60s), std::runtime_error);
    run_until([&] { return !heard.empty(); });
    CHECK(heard == "two!");
    CHECK(calling->statistics().total.connections == 1);
}

TEST_CASE("a client that cannot connect keeps its context running until it knows and no longer", "[asio]") {
    asio::io_context io;
    address gone = server{io.get_executor()}.listen("iwarp://127.0.0.1:0").front();
    gone.host = GENERATE("127.0.0.1", "localhost");
    io.run();
    io.restart();
    client calling{io.get_executor(), gone, program, 1};
    error_code outcome;
    calling.async_call(never, {}, [&](error_code error, reply<xdr::none>) { outcome = error; });
    io.run_for(30s);
    CHECK(io.stopped());
    CHECK(outcome == errc::connection_refused);
    CHECK(calling.last_failure() == errc::connection_refused);
}

asio::awaitable<void> call_for_ever(address where, std::shared_ptr<int> /*witness*/) {
    client own{co_await asio::this_coro::executor, where, program, 1};
    co_await own.async_call(never, {}, asio::use_awaitable);
}

TEST_CASE("a context that ends destroys a coroutine that waits for a call", "[asio][teardown]") {
    const auto witness = std::make_shared<int>();
    {
        setting all;
        asio::co_spawn(all.io, call_for_ever(all.where, witness), asio::detached);
        all.run_until([&] { return !all.held.empty(); });
        CHECK(witness.use_count() == 2);
    }
    CHECK(witness.use_count() == 1);
}

TEST_CASE("an option out of range is named", "[options]") {
    asio::io_context io;
    const auto complaint = [&](const client_options& options, std::string_view url = "iwarp://127.0.0.1") {
        try {
            const client made{io.get_executor(), url, program, 1, options};
        } catch (const std::system_error& thrown) { return std::string{thrown.what()}; }
        return std::string{};
    };
    CHECK(complaint({}).empty());
    CHECK(complaint({}, "nfs://host").starts_with("nfs://host"));
    CHECK(complaint({.connection = {.credits = 0}}).starts_with("credits"));
    CHECK(complaint({.connection = {.inline_send_bytes = 1023}}).starts_with("inline_send_bytes"));
    CHECK(complaint({.connection = {.inline_receive_bytes = 256 * 1024 + 1}}).starts_with("inline_receive_bytes"));
    CHECK(complaint({.connection = {.connect_timeout = 0s}}).starts_with("connect_timeout"));
    CHECK(complaint({.max_calls = 0}).starts_with("max_calls"));
}

}  // namespace
}  // namespace rpcrdma::test
