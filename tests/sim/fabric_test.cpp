#include "tests/sim/test_link.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"

#include <rpcrdma/error.hpp>

namespace rpcrdma::sim {
namespace {

using detail::local_use;
using detail::opcode;
using detail::remote_access;
using detail::work_request;
using test::pattern;
using test::same;

device_profile with_windows() {
    device_profile profile;
    profile.capabilities.registration.binds_windows = profile.capabilities.registration.takes_invalidation = true;
    return profile;
}

void check_clean(const test_link& link) {
    CHECK(link.net.violations() == std::vector<std::string>{});
    CHECK(link.net.peer_faults() == std::vector<std::string>{});
}

void check_violation(test_link& link, std::string_view words) {
    link.settle();
    CAPTURE(words, link.net.violations());
    REQUIRE(link.net.violations().size() == 1);
    CHECK(link.net.violations()[0].find(words) != std::string::npos);
    CHECK(link.net.peer_faults().empty());
}

/// Does `misuse` to a fresh connection.
void check_caught(std::string_view words, const std::function<void(test_link&)>& misuse,
                  const device_profile& profile = {}) {
    test_link link{profile};
    link.establish();
    misuse(link);
    check_violation(link, words);
    CHECK(link.server.failure());
}

/// Posts a good request of 32 bytes after `spoil` has changed it.
void check_request_caught(std::string_view words, opcode operation, const std::function<void(work_request&)>& spoil,
                          const device_profile& profile = {}) {
    const auto misuse = [&](test_link& link) {
        work_request request = link.request(operation, 32);
        spoil(request);
        link.post(request);
    };
    check_caught(words, misuse, profile);
}

void check_peer_fault(test_link& link, device_errc cause) {
    link.settle();
    CHECK(link.failure == cause);
    CHECK(link.server.failure() == cause);
    CHECK(link.net.peer_faults().size() == 1);
    CHECK(link.net.violations().empty());
}

}  // namespace

TEST_CASE("simulated ends connect and trade padded private data", "[sim]") {
    test_link link{{.read_depth = 3}, {.private_data = test::from_hex("0b")}};
    CHECK(link.client->parameters().read_depth == 0);
    link.establish(test::from_hex("0a"));

    CHECK(link.events == "resolved established");
    CHECK(link.client->parameters().read_depth == 3);
    REQUIRE(link.client->peer_private_data().size() == 196);
    CHECK(link.client->peer_private_data()[0] == std::byte{0x0b});
    REQUIRE(link.server.peer_private_data().size() == 56);
    CHECK(link.server.peer_private_data()[0] == std::byte{0x0a});

    link.client->close();
    link.settle();
    CHECK(link.server.failure() == errc::peer_closed);
    CHECK(link.net.counts().open_queue_pairs == 0);
    check_clean(link);
}

TEST_CASE("a simulated connect can be refused or ignored or rejected", "[sim]") {
    test_link link;
    std::error_code expected;
    SECTION("refused") {
        link.net.set_connects(connects::refused);
        expected = errc::connection_refused;
    }
    SECTION("rejected") {
        link.server.close();
        expected = errc::connection_rejected;
    }
    SECTION("ignored") { link.net.set_connects(connects::ignored); }
    link.establish();

    CHECK(link.events == (expected ? "resolved failed" : "resolved"));
    CHECK(link.failure == expected);
}

TEST_CASE("the simulated device grants queues within its profile", "[sim]") {
    const test_link link{{.gather_depth = 1, .max_inline_bytes = 0, .granted_inline_bytes = 8}};
    detail::queue_sizes wanted = test_link::sizes;
    CHECK(link.client->create_queues(wanted).error() == device_errc::bad_queue_sizes);

    wanted.inline_bytes = 0;
    const auto granted = link.client->create_queues(wanted).value();
    CHECK(granted.gather_depth == 1);
    CHECK(granted.inline_bytes == 8);
}

TEST_CASE("simulated Sends and Writes and Reads move their bytes in order", "[sim]") {
    test_link link;
    link.establish();
    std::vector<opcode> seen;
    link.net.tap([&](const transfer& passing) { seen.push_back(passing.operation); });
    test::fill(link.memory.span(), 1);
    const auto sink = link.server.register_remote(100, remote_access::write);
    const auto source = link.server.register_remote(pattern(100, 2), remote_access::read);

    std::array chain{link.request(opcode::read, 90, source.handle, source.offset + 10),
                     link.request(opcode::write, 50, sink.handle, sink.offset + 50), link.request(opcode::send, 8)};
    chain[0].sges[0].data = link.back_half.data();
    chain[1].signaled = false;
    CHECK_FALSE(link.client->post(chain));
    CHECK(same(sink.memory.span(), test::blob(100)));

    const auto done = link.completions();
    REQUIRE(done.size() == 2);
    CHECK(done[0].id == 0);
    CHECK(done[1].id == 2);
    CHECK(seen == std::vector{opcode::read, opcode::write, opcode::send});
    CHECK(link.back_half.first(90) == source.memory.slice(10, 90));
    CHECK(same(sink.memory.span().subspan(50), pattern(50, 1)));
    CHECK(same(link.server.inbox().at(0).bytes, pattern(8, 1)));
    CHECK(link.net.counts(role::client).requests(opcode::write) == 1);
    check_clean(link);
}

TEST_CASE("an armed simulated end is told once and can poll what came before a failure", "[sim]") {
    test_link link;
    link.establish();
    link.post_receive(5);
    link.client->arm();
    link.server.send(pattern(9));
    link.settle();
    link.server.close();

    const auto done = link.completions();
    CHECK(link.events == "resolved established ready failed");
    REQUIRE(done.size() == 1);
    CHECK(done[0].id == 5);
    CHECK(same(link.memory.span().first(done[0].length), pattern(9)));
}

TEST_CASE("a late Send completion comes after the answer to the Send", "[sim]") {
    const bool late = GENERATE(false, true);
    test_link link{{.late_send_completions = late}};
    link.establish();
    link.post_receive();
    work_request call = link.request(opcode::send, 8);
    call.sges[0].data = link.back_half.data();
    link.post(call);
    REQUIRE(link.loop.run_until([&] { return !link.server.inbox().empty(); }, std::chrono::seconds{1}));
    link.server.send(pattern(8));

    CHECK((link.completions().at(0).from == detail::completion::queue::receive) == late);
}

TEST_CASE("a simulated window is open from its bind until either side invalidates it", "[sim]") {
    test_link link{with_windows()};
    link.establish();
    const auto window = link.register_remote(remote_access::write);
    CHECK(window.offset >> 32 == 7);
    link.post(link.request(opcode::bind, 0, window.index));
    link.server.write(pattern(512), window.rkey, window.offset);
    link.completions();
    CHECK(same(link.back_half.span(), pattern(512)));

    SECTION("its owner") {
        link.post(link.request(opcode::invalidate, 0, window.index));
        link.settle();
        CHECK(link.net.counts().local_invalidations == 1);
    }
    SECTION("the peer") {
        link.post_receive();
        link.server.send(pattern(4), window.rkey);
        CHECK(link.completions().at(0).invalidated == window.rkey);
        CHECK(link.net.counts(role::client).remote_invalidations == 1);
    }
    check_clean(link);
    link.server.write(pattern(1), window.rkey, window.offset);
    check_peer_fault(link, device_errc::stale_key);
}

TEST_CASE("the simulated device catches what one end does wrong to the other", "[sim]") {
    test_link link;
    link.establish();
    const auto open = link.register_remote(remote_access::write);
    device_errc cause{};
    SECTION("no Receive") {
        link.server.send(pattern(4));
        cause = device_errc::no_receive_posted;
    }
    SECTION("a Receive that is too small") {
        link.post_receive();
        link.server.send(pattern(test_link::message_bytes + 1));
        cause = device_errc::send_too_large;
    }
    SECTION("a released key") {
        CHECK_FALSE(link.client->deregister(open));
        link.server.write(pattern(4), open.rkey, open.offset);
        cause = device_errc::stale_key;
    }
    SECTION("the wrong access") {
        link.server.read(4, open.rkey, open.offset);
        cause = device_errc::wrong_access;
    }
    SECTION("a byte too far") {
        link.server.write(pattern(open.length), open.rkey, open.offset + GENERATE(-1, 1));
        cause = device_errc::out_of_bounds;
    }
    SECTION("an invalidation that was not offered") {
        link.post_receive();
        link.server.send(pattern(4), open.rkey);
        cause = device_errc::cannot_invalidate;
    }
    check_peer_fault(link, cause);
    CHECK(same(link.memory.span(), test::blob(link.memory.size())));
}

TEST_CASE("the simulated device catches steps out of order", "[sim]") {
    test_link link;
    SECTION("posting too early") {
        link.post(link.request(opcode::send));
        check_violation(link, "post() before on_established()");
    }
    SECTION("a small completion queue") {
        CHECK(link.client->create_queues({.send_depth = 2, .receive_depth = 2, .completion_depth = 3}).has_error());
        check_violation(link, "can overflow");
    }
    SECTION("too much private data") {
        CHECK_THROWS(link.establish(pattern(57)));
        check_violation(link, "57 bytes of private data");
    }
    SECTION("polling after close") {
        link.establish();
        link.client->close();
        link.completions();
        check_violation(link, "poll() after close()");
    }
    SECTION("destruction inside a callback") {
        link.establish();
        link.when_ready = [&] { link.client.reset(); };
        link.client->arm();
        link.post(link.request(opcode::send));
        check_violation(link, "inside an observer callback");
    }
}

TEST_CASE("the simulated device catches malformed requests", "[sim]") {
    check_request_caught("never gave", opcode::send, [](auto& request) { ++request.sges[0].lkey; });
    check_request_caught("outside the arena", opcode::send, [](auto& request) { request.sges[0].length = 1025; });
    check_request_caught("empty piece", opcode::send, [](auto& request) { request.sges[0].length = 0; });
    check_request_caught("gathered 3", opcode::send, [](auto& request) { request.sge_count = 3; });
    check_request_caught("32 bytes inline", opcode::send, [](auto& request) { request.inline_data = true; });
    check_request_caught("not a Send", opcode::write, [](auto& request) { request.inline_data = true; });
    check_request_caught("unsignaled Read", opcode::read, [](auto& request) { request.signaled = false; });
    check_request_caught("Read with 2", opcode::read, [](auto& request) { request.sge_count = 2; });
    check_request_caught("without windows", opcode::bind, [](auto& request) { request.sge_count = 0; });

    device_profile limited;
    limited.capabilities.sends_invalidation = false;
    limited.capabilities.exposes_read_sinks = true;
    check_request_caught("cannot send one", opcode::send_with_invalidate, [](auto&) {}, limited);
    check_request_caught("as a Read sink", opcode::read, [](auto&) {}, limited);
    check_request_caught("depth of 0", opcode::read, [](auto&) {}, {.read_depth = 0});
}

TEST_CASE("the simulated device catches misuse of its queues", "[sim]") {
    check_caught("overflowed its send queue", [](test_link& link) {
        for (std::uint32_t count = 0; count <= test_link::sizes.send_depth; ++count) {
            work_request unsignaled = link.request(opcode::send, 4);
            unsignaled.signaled = false;
            link.post(unsignaled);
            link.completions();
        }
    });
    check_caught("overflowed its receive queue", [](test_link& link) {
        for (std::uint32_t id = 0; id <= test_link::sizes.receive_depth; ++id) { link.post_receive(id); }
    });
    check_caught("ticket 2 after the ticket 0", [](test_link& link) {
        link.post(link.request(opcode::send));
        ++link.next_wr_id;
        link.post(link.request(opcode::send));
    });
}

TEST_CASE("the simulated device catches misuse of local memory", "[sim]") {
    check_caught("before its completion", [](test_link& link) {
        link.post(link.request(opcode::send, 4));
        link.loop.advance(device_profile{}.latency);
        test::fill(link.memory.span(), 1);
    });
    check_caught("arena that has died", [](test_link& link) {
        link.post_receive();
        link.memory = link.back_half = {};
        link.server.send(pattern(4));
    });
    check_caught("no arena", [](test_link& link) {
        CHECK(link.client->register_local(xdr::bytes::allocate(4), local_use::message).has_error());
    });
}

TEST_CASE("the simulated device catches runs that it could not register", "[sim]") {
    const auto check_run = [](std::string_view words, const detail::run_limits& limits, std::uint32_t length) {
        const auto misuse = [&](test_link& link) {
            const std::array pieces{link.memory.first(1), link.back_half};
            CHECK(link.client->register_remote({pieces, 0, length}, remote_access::read, 0).has_error());
        };
        check_caught(words, misuse, {.limits = limits});
    };
    check_run("empty run", {}, 0);
    check_run("with a gap", {detail::joining::touching}, 2);
    check_run("seam inside a page", {detail::joining::page_seams}, 2);
    check_run("2 pages", {.joins = detail::joining::any, .max_pages = 1}, 2);
}

TEST_CASE("the simulated device catches misuse of exposures", "[sim]") {
    test_link link{with_windows()};
    link.establish();
    const auto window = link.register_remote(remote_access::read);
    const auto post = [&](std::initializer_list<opcode> operations) {
        for (const opcode each : operations) { link.post(link.request(each, 0, window.index)); }
    };
    SECTION("never released") {
        link.client.reset();
        check_violation(link, "never released");
    }
    SECTION("released twice") {
        CHECK_FALSE(link.client->deregister(window));
        CHECK(link.client->deregister(window) == device_errc::violation);
        check_violation(link, "released or never given");
    }
    SECTION("released while bound") {
        post({opcode::bind});
        CHECK(link.client->deregister(window) == device_errc::violation);
        check_violation(link, "still bound");
    }
    SECTION("bound twice") {
        post({opcode::bind, opcode::bind});
        check_violation(link, "bound the window");
    }
    SECTION("invalidated while unbound") {
        post({opcode::invalidate});
        check_violation(link, "before binding");
    }
    SECTION("invalidated twice") {
        post({opcode::bind, opcode::invalidate, opcode::invalidate});
        check_violation(link, "twice");
    }
}

TEST_CASE("an injected fault strikes the chosen call of the chosen side", "[sim]") {
    const bool persistent = GENERATE(false, true);
    test_link link;
    link.net.inject({.at = step::register_local, .nth = 2, .persistent = persistent, .side = role::client});
    link.establish();
    const auto pin = [&] { return link.client->register_local(link.memory, local_use::message).error(); };

    CHECK(link.server.established());
    CHECK(pin() == device_errc::injected);
    CHECK(static_cast<bool>(pin()) == persistent);
    link.net.clear_faults();
    CHECK_FALSE(pin());
    CHECK(link.net.faults_fired() == (persistent ? 2 : 1));
}

TEST_CASE("a post that is made to fail takes half of its chain and no more", "[sim]") {
    test_link link;
    link.establish();
    link.net.inject({.at = step::post});
    const std::array chain{link.request(opcode::send, 4), link.request(opcode::send, 4)};

    CHECK(link.client->post(chain) == device_errc::injected);
    link.settle();
    CHECK(link.server.inbox().size() == 1);
    link.post(chain[1]);
    check_violation(link, "after a post had failed");
}

TEST_CASE("a release that is made to fail leaves the memory open", "[sim]") {
    test_link link;
    link.establish();
    const auto open = link.register_remote(remote_access::write);
    link.net.inject({.at = step::deregister});

    CHECK(link.client->deregister(open) == device_errc::injected);
    link.server.write(pattern(open.length), open.rkey, open.offset);
    link.settle();
    CHECK(same(link.back_half.span(), pattern(open.length)));
    CHECK(link.net.counts().valid_rkeys == 0);
}

TEST_CASE("a frozen fabric holds work back and a cut one loses it", "[sim]") {
    const bool cut = GENERATE(false, true);
    test_link link;
    link.establish();
    link.net.freeze();
    link.post(link.request(opcode::send, 4));
    CHECK(link.completions().empty());
    CHECK(link.server.inbox().empty());

    if (cut) {
        link.net.tap([&](const transfer&) { link.net.cut(); });
    }
    link.net.thaw();
    CHECK(link.completions().empty() == cut);
    CHECK(link.server.inbox().empty() == cut);
    CHECK((link.failure == device_errc::link_cut) == cut);
    CHECK(link.server.failure() == link.failure);
    check_clean(link);
}

TEST_CASE("a raw peer keeps the rules under more work than its queues hold", "[sim]") {
    virtual_loop loop;
    fabric net{loop};
    const auto device = net.make_provider(GENERATE(device_profile{}, with_windows()));
    raw_peer server{*device, loop};
    raw_peer client{*device, loop};
    client.connect(server.listen(*detail::socket_address::numeric("::1", 0)));
    loop.advance(std::chrono::seconds{1});

    const auto source = client.register_remote(pattern(200), remote_access::read);
    std::vector<xdr::bytes> sinks(source.length);
    for (std::size_t at = 0; at < sinks.size(); ++at) { sinks[at] = server.read(1, source.handle, source.offset + at); }
    REQUIRE(loop.run_until([&] { return server.idle(); }, std::chrono::seconds{1}));
    CHECK(sinks.back() == source.memory.slice(199, 1));

    client.revoke(source.handle);
    loop.advance(std::chrono::seconds{1});
    server.read(1, source.handle, source.offset);
    loop.advance(std::chrono::seconds{1});
    CHECK(server.failure() == device_errc::stale_key);
    CHECK(net.violations().empty());
}

}  // namespace rpcrdma::sim
