/// A fabric's settings, its events, and several rails.

#include "tests/stand_in/world.hpp"

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;
using Catch::Contains;
using stand_in::cm_id;
using stand_in::queue_pair;

TEST_CASE("a fabric's settings reach the connection manager and the card", "[fabric]") {
    const bool is_relaxed = GENERATE(true, false);
    const connection_options tuned{.fabric = {.traffic_class = 106,
                                              .ack_timeout = 8ms,
                                              .retries = 3,
                                              .rnr_retries = 5,
                                              .read_depth = 2,
                                              .relaxed_ordering = is_relaxed}};
    card_pair ends{stand_in::hns(), {.connection = tuned}, {.connection = tuned}};
    check_echo_of(ends.client, 100'001);
    int tuned_ids = 0;
    for (const cm_id* each : ends.host.all<cm_id>()) {
        if (each->now == cm_id::stage::bound) { continue; }
        CHECK(each->traffic_class == 106);
        CHECK(each->ack_timeout == 11);  // 8.4 ms
        ++tuned_ids;
        if (each->now != cm_id::stage::connected || !each->owns_port) { continue; }
        CHECK(each->asked.retry_count == 3);
        CHECK(each->asked.rnr_retry_count == 5);
        CHECK(each->asked.responder_resources == 2);
    }
    CHECK(tuned_ids == 3);
    for (const stand_in::region* each : ends.host.all<stand_in::region>()) {
        CHECK(((each->access & IBV_ACCESS_RELAXED_ORDERING) != 0) == is_relaxed);
    }
}

TEST_CASE("large buffers can lie on huge pages", "[fabric]") {
    const connection_options huge{.fabric = {.huge_pages = true}};
    card_pair ends{stand_in::mlx5(), {.connection = huge}, {.connection = huge}};
    check_echo_of(ends.client, 300'001);
    CHECK(std::ranges::count_if(ends.host.all<stand_in::region>(), [](const stand_in::region* each) {
              return each->length == 4 << 20 && each->iova % (2 << 20) == 0;
          }) == 2);
}

TEST_CASE("a port's events reach each log and count once", "[fabric][events]") {
    kept_log server_log;
    kept_log client_log;
    card_pair ends{stand_in::mlx5(),
                   {.connection = {.log = client_log.sink()}, .connections = 2},
                   {.connection = {.log = server_log.sink()}}};
    ends.client.call(ping::null);
    ends.host.set_link(ends.place.card, false);
    ends.host.set_link(ends.place.card, true);
    ends.client.call(ping::null);
    ends.place.settle();
    for (const kept_log* each : {&server_log, &client_log}) {
        CHECK(each->count("mlx5_0, port 1: port error") == 1);
        CHECK(each->count("mlx5_0, port 1: port active") == 1);
    }
    CHECK(ends.client.counts().device_events == 2);
    CHECK(ends.server.counts().device_events == 2);
}

TEST_CASE("events can be left to the program", "[fabric][events]") {
    const connection_options deaf{.fabric = {.device_events = false}};
    card_pair ends{stand_in::mlx5(), {.connection = deaf}, {.connection = deaf}};
    ends.client.call(ping::null);
    ends.host.set_link(ends.place.card, true);
    ends.client.call(ping::null);
    CHECK(ends.place.card.shared->events.blocks());
    CHECK(ends.place.card.shared->events.take().has_value());
}

TEST_CASE("a queue pair that the card fails ends its own connection with the card's reason", "[fabric][events]") {
    const stand_in::profile rules = GENERATE(from_range(stand_in::all_profiles()));
    CAPTURE(rules.name);
    kept_log log;
    card_pair ends{rules, {}, {.connection = {.log = log.sink()}}};
    ends.client.call(ping::null);
    test_client bystander{ends.place, ends.server.bound};
    bystander.call(ping::null);

    ends.host.fail(*ends.host.all<queue_pair>().at(1), IBV_EVENT_QP_ACCESS_ERR);
    REQUIRE(ends.place.run_until([&] { return ends.client.core->connection() == nullptr; }));
    CHECK(log.count("the RDMA device reported: local access violation work queue error") == 1);
    CHECK(ends.server.counts().device_events == 1);
    bystander.call(ping::null);
    CHECK(bystander.counts().connections == 1);
}

TEST_CASE("when a bond changes its port a server keeps its connections and listens on", "[fabric]") {
    card_world place{stand_in::mlx5()};
    stand_in::card& clients_card = place.host.add_card(stand_in::mlx5(), "192.0.2.2");
    test_server server{place};
    test_client client{place, server.bound, {.sources = {"192.0.2.2"}}};
    client.call(ping::null);

    place.host.change_address(place.card);
    place.settle();
    client.call(ping::null);
    CHECK(client.counts().connections == 1);
    test_client{place, server.bound}.call(ping::null);

    place.host.change_address(clients_card);
    place.settle();
    client.call(ping::null);
    CHECK(client.counts().connections == 2);
}

TEST_CASE("a client on two rails loses no call when a card goes", "[fabric][rails]") {
    const stand_in::profile rules = GENERATE(from_range(stand_in::all_profiles()));
    CAPTURE(rules.name);
    card_world place{rules, {transport::verbs, "0.0.0.0", 0}};
    place.host.destroys_after_removal = GENERATE(true, false);
    place.host.add_card(rules, "192.0.2.2");
    stand_in::card& servers_second = place.host.add_card(rules, "198.51.100.1");
    stand_in::card& clients_second = place.host.add_card(rules, "198.51.100.2");
    test_server server{place};
    test_client client{place,
                       std::vector<address>{{transport::verbs, "192.0.2.1", server.bound.port},
                                            {transport::verbs, "198.51.100.1", server.bound.port}},
                       {.sources = {"192.0.2.2", "198.51.100.2"}}};
    client.call(ping::null);
    REQUIRE(place.run_until([&] { return client.counts().connections == 2; }));
    const snapshot both = client.core->statistics();
    CHECK(both.connections.at(0).info.local.host == "192.0.2.2");
    CHECK(both.connections.at(1).info.local.host == "198.51.100.2");
    CHECK(both.connections.at(1).info.remote.host == "198.51.100.1");

    std::vector<call_handle<ping::blob>> calls;
    while (calls.size() < 300) {
        calls.push_back(client.start(ping::echo, {0, on_heap(9001, static_cast<std::uint32_t>(calls.size())), 0},
                                     {.resend = true}));
    }
    REQUIRE(place.run_until([&] { return calls[20]->completions > 0; }));
    place.host.remove(GENERATE(true, false) ? servers_second : clients_second);
    for (std::uint32_t index = 0; index < calls.size(); ++index) {
        REQUIRE_FALSE(client.wait(calls[index]));
        CHECK(same(calls[index]->got->data.span(), pattern(9001, index)));
    }
    CHECK(client.counts().calls > calls.size() + 1);
    CHECK(client.core->statistics().open_connections == 1);
}

TEST_CASE("a source that is not ours is named", "[fabric][rails]") {
    card_pair ends{stand_in::mlx5(), {.sources = {GENERATE(as<std::string>{}, "192.0.2.99", "2001:db8::1")}}};
    CHECK(ends.client.wait(ends.client.start(ping::null)) == errc::bad_source);
    CHECK_THROWS_WITH((test_client{ends.place, ends.server.bound, {.sources = {"eth0"}}}),
                      Contains("'eth0'") && Contains("written as numbers"));
}

TEST_CASE("rdma on loopback is iwarp at both ends although InfiniBand would resolve it", "[fabric][fallback]") {
    card_world place{stand_in::infiniband(), {transport::rdma, "127.0.0.1", 0}};
    test_server server{place};
    CHECK(server.bound.scheme == transport::iwarp);
    test_client client{place, address{transport::rdma, "127.0.0.1", server.bound.port}};
    client.call(ping::null);
    CHECK(client.info().remote.scheme == transport::iwarp);
    CHECK_FALSE(client.info().verbs_failure);
    CHECK(place.host.counts.system_calls == 0);
}

TEST_CASE("an attempt that Intel's iWARP driver resets is a refusal", "[fabric][errors]") {
    card_world place{stand_in::irdma_iwarp()};
    test_client client{place, address{transport::verbs, card_world::first_address, 999}};
    CHECK(client.wait(client.start(ping::null)) == errc::connection_refused);
}

}  // namespace
}  // namespace rpcrdma::test
