/// What each maker's card needs of the `verbs` provider.

#include "tests/stand_in/world.hpp"

#include <rpcrdma/devices.hpp>
#include <rpcrdma/xdr/arena.hpp>

#include <set>

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;
using Catch::Contains;
using stand_in::queue_pair;

constexpr std::uint32_t mebibyte = 1 << 20;

std::error_code connect_error(test_client& client) { return client.wait(client.start(ping::null)); }

/// Makes one call of each form.
void call_every_way(test_client& client, const xdr::bytes& data, const xdr::bytes& into) {
    const std::uint32_t size = ping::size_of(data);
    CHECK(client.call(ping::echo, {1, data, 2})->data == data);
    CHECK(client.call(ping::long_echo, {1, data, 2})->data == data);
    const auto got = client.call(ping::read, {0, size}, {.into = {&into, 1}});
    CHECK(got->data() == into.data());
    CHECK(*got == rpcping::pattern{size}.at(0, size));
}

TEST_CASE("a client uses windows only where they are known to work", "[cards]") {
    const stand_in::profile rules = GENERATE(from_range(stand_in::all_profiles()));
    CAPTURE(rules.name);
    card_pair ends{rules};
    call_every_way(ends.client, on_heap(100'001), on_heap(100'001));
    CHECK(ends.client.counts().connections == 1);
    CHECK(ends.client.info().windows == (rules.vendor == stand_in::mlx5().vendor));

    const device_info listed = list_devices().value().at(0);
    CHECK(listed.windows == ends.client.info().windows);
    CHECK(!listed.window_error == rules.allocates_windows);
    CHECK(listed.sends_invalidation == rules.sends_invalidation);
    CHECK(listed.ports.at(0).mtu == 1024);
    CHECK((listed.ports.at(0).gids.at(0).address == card_world::first_address) == (listed.protocol == "RoCE"));
}

TEST_CASE("windows that are asked for are refused where they cannot work", "[cards]") {
    card_pair ends{GENERATE(stand_in::bnxt_re(), stand_in::hns(), stand_in::cxgb4()),
                   {.connection = {.strategy = registration::windows}}};
    CHECK(connect_error(ends.client) == errc::windows_unsupported);
}

TEST_CASE("a Mellanox card that gives no window gets regions", "[cards]") {
    stand_in::profile rules = stand_in::mlx5();
    rules.allocates_windows = false;
    card_pair ends{rules};
    check_echo_of(ends.client, 20'001);
    CHECK_FALSE(ends.client.info().windows);
}

TEST_CASE("idle pools make room for a new connection's queues", "[cards][limits]") {
    card_world place{GENERATE(stand_in::mlx5(), stand_in::cxgb4())};
    test_server server{place};
    test_client first{place, server.bound};
    const xdr::pool memory;
    std::vector<xdr::bytes> blocks;
    while (blocks.size() < 4) {
        const auto call = first.start(ping::read, {0, mebibyte}, {.program = manual_program});
        server.next_request().reply(xdr::eligible<>{blocks.emplace_back(in_pool(memory, mebibyte))});
        REQUIRE_FALSE(first.wait(call));
    }

    // The client has made its queues, and then the server finds nothing left.
    const std::size_t queue_pairs = place.host.all<queue_pair>().size();
    test_client second{place, server.bound};
    const auto call = second.start(ping::null);
    REQUIRE(place.run_until([&] { return place.host.all<queue_pair>().size() > queue_pairs; }));
    REQUIRE(place.host.all<queue_pair>().size() == queue_pairs + 1);
    blocks.clear();
    place.host.lock_limit = place.host.counts.locked_bytes;
    CHECK_FALSE(second.wait(call));
}

TEST_CASE("queues that cannot be locked name the limit", "[cards][limits]") {
    kept_log log;
    card_pair ends{stand_in::mlx5(), {.connection = {.log = log.sink()}}};
    ends.host.lock_limit = GENERATE(0, 64 * 1024);
    CHECK(connect_error(ends.client) == errc::memlock_exhausted);
    CHECK(ends.host.counts.qp_attempts <= 2);
    CHECK(log.count("`ulimit -l` is too low") == 1);
}

TEST_CASE("any number of credits fits mlx5's send queue with all its inline data", "[cards][limits]") {
    const std::uint32_t credits = GENERATE(128U, 2100U, 5000U, max_credits);
    CAPTURE(credits);
    card_pair ends{stand_in::mlx5(), {.connection = {.credits = credits}}, {.connection = {.credits = credits}}};
    check_echo_of(ends.client, 20'001);
    CHECK(ends.client.info().credits == credits);
    CHECK(ends.client.info().max_inline_data == 256);
    CHECK(ends.host.all<queue_pair>().front()->cap.max_send_wr == (credits == 128 ? 256 : 1024));
}

TEST_CASE("a send queue that the card refuses at any inline size is halved", "[cards][limits]") {
    stand_in::profile rules = stand_in::mlx5();
    rules.max_send_blocks = 512;
    card_pair ends{rules};
    check_echo_of(ends.client, 20'001);
    CHECK(ends.host.all<queue_pair>().front()->cap.max_send_wr == 128);
}

TEST_CASE("an arena that cannot be registered is not tried for each reply", "[cards][limits]") {
    const bool is_budget = GENERATE(true, false);
    constexpr std::size_t limit = 16 * mebibyte;
    card_pair ends{stand_in::mlx5(), {}, {.connection = {.max_pinned_bytes = is_budget ? limit : SIZE_MAX}}};
    if (!is_budget) { ends.host.lock_limit = limit; }
    const xdr::bytes memory = on_heap(limit + 4096);
    const xdr::arena large{memory.span(), [memory] {}};
    const auto read = [&] {
        const auto call = ends.client.start(ping::read, {0, 200'000}, {.program = manual_program});
        ends.server.next_request().reply(xdr::eligible<>{large.slice(5, 200'000)});
        REQUIRE_FALSE(ends.client.wait(call));
        CHECK(*call->got == large.slice(5, 200'000));
    };

    read();
    const std::uint64_t before = ends.host.counts.registrations;
    constexpr std::uint64_t replies = 40;
    for (std::uint64_t count = 0; count < replies; ++count) { read(); }
    // A second may pass, after which it is tried again.
    CHECK(ends.host.counts.registrations - before < replies / 2);
}

TEST_CASE("an attempt that fails is named for its cause", "[cards][errors]") {
    card_pair ends{stand_in::infiniband()};
    SECTION("a queue pair that cannot be made ready") {
        ends.host.next.fails_transition = true;
        CHECK(connect_error(ends.client) == errc::queue_pair_failed);
    }
    SECTION("a reject reason") {
        ends.host.next.reject_reasons = {26};
        const std::error_code error = connect_error(ends.client);
        CHECK(error == std::errc::connection_refused);
        CHECK_THAT(error.message(), Contains("MTU") && Contains("reject reason 26"));
    }
    SECTION("parameters that the device refuses") {
        ends.host.next.connect_error = EINVAL;
        CHECK(connect_error(ends.client) == errc::parameters_refused);
    }
    SECTION("a stale connection is tried again, but not for ever") {
        ends.host.next.reject_reasons.assign(7, 10);
        CHECK(connect_error(ends.client) == errc::stale_connection);
        CHECK_FALSE(connect_error(ends.client));
    }
}

TEST_CASE("a request that fails keeps the maker's code", "[cards][errors]") {
    card_pair ends{stand_in::mlx5()};
    ends.client.call(ping::null);
    ends.place.settle();
    ends.host.fail_next_request(IBV_WC_RETRY_EXC_ERR, 0x81);
    CHECK(connect_error(ends.client) == errc::connection_lost);
    CHECK_THAT(ends.client.core->last_failure().message(), Contains("status 12, vendor code 0x81"));
}

TEST_CASE("an Intel iWARP server reads as deeply as a smaller client allows", "[cards]") {
    card_world place{stand_in::irdma_iwarp()};
    place.host.add_card(stand_in::cxgb4(), "192.0.2.2");
    const std::uint32_t chosen = GENERATE(0U, 4U);
    test_server server{place, {.connection = {.fabric = {.read_depth = chosen}}}};
    test_client client{place, server.bound, {.sources = {"192.0.2.2"}}};
    check_echo_of(client, 20'001);
    CHECK(server.core().statistics().connections.at(0).info.read_depth == (chosen > 0 ? chosen : 32));
}

TEST_CASE("a first call opens a connection whose last handshake message is lost", "[cards]") {
    card_pair ends{stand_in::infiniband(), {.call_timeout = 30s}, {.connection = {.connect_timeout = 60s}}};
    ends.client.call(ping::null);
    ends.host.next.loses_ready_to_use = true;
    test_client second{ends.place, ends.server.bound, {.call_timeout = 30s}};
    check_echo_of(second, 20'001);
    ends.client.call(ping::null);
}

TEST_CASE("later connections ask the device nothing that the first has learnt", "[cards][speed]") {
    card_pair ends{stand_in::irdma(), {.connections = 8}};
    ends.client.core->connect([](std::error_code) {});
    REQUIRE(ends.place.run_until([&] { return ends.client.counts().connections == 8; }));
    CHECK(ends.client.info().max_inline_data == 96);
    CHECK(ends.host.counts.queries == 2);
    // Each side's first asks for 256, 128 and 112 in vain, and keeps its CQ.
    CHECK(ends.host.counts.qp_attempts == 2 * (3 + 8));
    CHECK(ends.host.counts.cq_creations == ends.host.all<stand_in::completion_queue>().size());
}

TEST_CASE("chunks cost no system call with windows, or with a pool that stays open", "[cards][speed]") {
    const bool has_windows = GENERATE(true, false);
    const std::uint32_t size = has_windows ? 60'001 : 300'001;
    card_pair ends{has_windows ? stand_in::mlx5() : stand_in::bnxt_re(),
                   {.connection = {.strategy = has_windows ? registration::automatic : registration::pooled}}};
    const xdr::bytes into = on_heap(size);
    const auto cost_of_a_round = [&] {
        const std::uint64_t before = ends.host.counts.system_calls;
        call_every_way(ends.client, on_heap(size), into);
        return ends.host.counts.system_calls - before;
    };
    // Pools fill at first, and give memory back now and then.
    int free_rounds = 0;
    for (int round = 0; round < 40; ++round) { free_rounds += cost_of_a_round() == 0 ? 1 : 0; }
    CHECK(free_rounds > 20);
}

TEST_CASE("a pool that stays open shows the server nothing but chunks, and results leave it",
          "[cards][rfc8166-8.1.1]") {
    card_pair ends{stand_in::bnxt_re(), {.connection = {.strategy = registration::pooled}}};
    const xdr::bytes data = on_heap(50'001);
    const auto placed = ends.client.call(ping::echo, {1, data, 2});
    const auto whole = ends.client.call(ping::long_echo, {1, data, 2});
    int open_regions = 0;
    for (const stand_in::region* each : ends.host.all<stand_in::region>()) {
        if ((each->access & IBV_ACCESS_REMOTE_READ) == 0) { continue; }
        std::fill_n(static_cast<char*>(each->addr), each->length, 'x');
        ++open_regions;
    }
    CHECK(open_regions > 0);
    CHECK(placed->data == on_heap(50'001));
    CHECK(whole->data == on_heap(50'001));
    check_echo_of(ends.client, 100);
}

TEST_CASE("a window shows no address of ours", "[cards][rfc8166-8.1.2]") {
    card_pair ends{stand_in::mlx5()};
    std::set<std::uint32_t> keys;
    for (int count = 0; count < 300; ++count) {
        const auto call = ends.client.start(ping::read, {0, 20'000}, {.program = manual_program});
        request held = ends.server.next_request();
        for (const stand_in::window* each : ends.host.all<stand_in::window>()) {
            if (each->bound_by == nullptr) { continue; }
            REQUIRE((each->binding.mw_access_flags & IBV_ACCESS_ZERO_BASED) != 0);
            keys.insert(each->key);
        }
        held.reply(xdr::eligible<>{});
        REQUIRE_FALSE(ends.client.wait(call));
    }
    CHECK(keys.size() == 300 + 1);  // One is the write pad's.
}

TEST_CASE("a server keeps its arenas registered between clients", "[cards][speed]") {
    const std::string local = GENERATE(as<std::string>{}, "0.0.0.0", card_world::first_address);
    card_world place{stand_in::mlx5(), {transport::verbs, local, 0}};
    test_server server{place};
    const address there{transport::verbs, card_world::first_address, server.bound.port};
    test_client{place, there}.call(ping::read, {0, 20'000});
    REQUIRE(place.run_until([&] { return place.host.all<queue_pair>().empty(); }));
    place.settle();
    CHECK(server.core().statistics().pinned_bytes > 0);

    place.host.remove(place.card);
    CHECK(place.run_until([&] { return place.host.all<stand_in::protection_domain>().empty(); }));
}

}  // namespace
}  // namespace rpcrdma::test
