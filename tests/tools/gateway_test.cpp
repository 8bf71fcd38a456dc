/// A gateway in this process, between our client on iwarp and our server on TCP.

#include "tests/support/endpoints.hpp"
#include "tests/support/words.hpp"
#include "tests/tools/scripted_peer.hpp"
#include "tools/gateway/gateway.hpp"

#include <unistd.h>

namespace rpcrdma::test {
namespace {

constexpr call_options by_hand{.program = manual_program};

struct through_gateway {
    explicit through_gateway(gateway::settings chosen = {}) {
        chosen.listen = {{transport::iwarp, "127.0.0.1", 0}};
        chosen.server = server->bound;
        chosen.threads = 2;
        client.emplace(*place, front.emplace(chosen).addresses().front());
    }

    std::unique_ptr<world> place = make_real_world({transport::tcp, "127.0.0.1", 0});
    std::optional<test_server> server{std::in_place, *place};
    std::optional<gateway::front> front;
    std::optional<test_client> client;
};

/// A gateway in front of a server of any program, whose calls the test answers.
struct before_any_program {
    explicit before_any_program(gateway::settings chosen = {}) {
        server.serve_others([this](request call) { calls.push_back(std::move(call)); });
        chosen.listen = {{transport::iwarp, "127.0.0.1", 0}};
        chosen.server = server.listen(place->local()).value().front();
        chosen.threads = 2;
        front.emplace(chosen);
        reconnect();
    }
    before_any_program(const before_any_program&) = delete;
    before_any_program& operator=(const before_any_program&) = delete;
    ~before_any_program() {
        client.reset();
        front.reset();
        calls.clear();
        server.close();
        place->settle();
    }

    void reconnect() {
        client.reset();
        REQUIRE(place->run_until([&] { return front->statistics().connections.empty(); }));
        client.emplace(*place, front->addresses().front());
    }
    call_handle<xdr::message> start(const words& target, const words& arguments, const opaque_auth& credential = {}) {
        return client->start(raw_procedure{target[2]}, xdr::buffer{xdr::bytes::copy_of(to_bytes(arguments))},
                             {.xid = 77, .program = target[0], .version = target[1], .credential = &credential});
    }
    request next_call() {
        REQUIRE(place->run_until([&] { return !calls.empty(); }));
        request first = std::move(calls.front());
        calls.pop_front();
        return first;
    }
    /// Calls cross in order, so one that has not reached the server before this NULL call never will.
    void expect_no_call() {
        const auto probe = client->start(ping::null);
        request first = next_call();
        REQUIRE(first.procedure() == 0);
        first.reply();
        CHECK_FALSE(client->wait(probe));
    }
    words results_of(const call_handle<xdr::message>& call) {
        REQUIRE_FALSE(client->wait(call));
        return to_words(call->got->stream.span());
    }

    std::unique_ptr<world> place = make_real_world({transport::tcp, "127.0.0.1", 0});
    std::deque<request> calls;
    detail::server_core server{{place->event_loop()}, place->devices(sim::role::server, {}), {}};
    std::optional<gateway::front> front;
    std::optional<test_client> client;
};

void reply(request call, const words& results) { call.reply(xdr::buffer{xdr::bytes::copy_of(to_bytes(results))}); }

const words nfs3_remove{100003, 3, 12};
const words nfs3_read{100003, 3, 6};
const words name = opaque(pattern(8)) + opaque(pattern(5));

TEST_CASE_METHOD(before_any_program, "a change that is sent again after a reconnect runs once", "[gateway]") {
    using choice = std::pair<words, words>;
    const auto [target, arguments] =
        GENERATE(choice{nfs3_remove, name}, choice{{100003, 2, 10}, name}, choice{{200000, 1, 3}, {}},
                 choice{{100003, 4, 1}, words{0, 0, 2, 24, 28} + opaque(pattern(5))});
    const bool is_under_way = GENERATE(false, true);
    const auto first = start(target, arguments);
    request running = next_call();
    if (!is_under_way) {
        reply(std::exchange(running, {}), {0, 1234});
        CHECK(results_of(first) == words{0, 1234});
    }

    reconnect();
    expect_no_call();  // Its reply brings more credits than the first.
    const auto again = start(target, arguments);
    expect_no_call();
    if (running) { reply(std::move(running), {0, 1234}); }
    CHECK(results_of(again) == words{0, 1234});

    const auto other = start(target, arguments + words{1});
    reply(next_call(), {2});
    CHECK(results_of(other) == words{2});
}

TEST_CASE_METHOD(before_any_program, "two users' calls with one XID both run", "[gateway]") {
    const auto as = [](std::uint32_t uid, std::uint32_t stamp) {
        return make_credential({.stamp = stamp, .uid = uid}).value();
    };
    for (const std::uint32_t uid : {1000U, 1001U}) {
        const auto call = start(nfs3_remove, name, as(uid, 1));
        reply(next_call(), {uid});
        CHECK(results_of(call) == words{uid});
    }
    const auto again = start(nfs3_remove, name, as(1000, 2));
    expect_no_call();
    CHECK(results_of(again) == words{1000});
}

TEST_CASE_METHOD(before_any_program, "an XID may be sent again on its connection", "[gateway][rfc5531-9]") {
    const std::uint32_t procedure = GENERATE(1U, 12U);  // GETATTR and REMOVE, which alone goes through the cache.
    const words call = words{77, 0, 2, 100003, 3, procedure, 0, 0, 0, 0} + name;
    scripted_peer raw{front->addresses().front()};
    raw.handshake();
    raw.send_message(call);
    request first = next_call();
    raw.send_message(call);
    raw.send_message(call + words{5});
    REQUIRE(place->run_until([&] { return front->statistics().total.calls == 3; }));

    reply(std::move(first), {1});
    request different = next_call();
    CHECK(to_words(different.arguments().stream.span()) == name + words{5});
    reply(std::move(different), {2});
    expect_no_call();
    for (const std::uint32_t result : {1U, 1U, 2U}) {
        CHECK(raw.receive_message() == words{77, 1, 0, 0, 0, 0, result});
    }
}

TEST_CASE_METHOD(before_any_program, "a reply that RPCSEC_GSS signs is not given twice", "[gateway]") {
    for (const std::uint32_t sequence : {1U, 2U}) {
        const auto call =
            start(nfs3_remove, name, {auth_flavor::rpcsec_gss, xdr::bytes::copy_of(to_bytes({1, 0, sequence, 1, 0}))});
        reply(next_call(), {sequence});
        CHECK(results_of(call) == words{sequence});
    }
}

TEST_CASE("a change that the server never answers may be sent to it again in the end", "[gateway]") {
    before_any_program all{{.connection = {.stall_timeout = std::chrono::milliseconds{300}}}};
    all.start(nfs3_remove, name);
    const request ignored = all.next_call();
    all.reconnect();
    call_handle<xdr::message> again;
    do {
        again = all.start(nfs3_remove, name);
        REQUIRE(all.place->run_until([&] { return again->completions > 0 || !all.calls.empty(); }));
    } while (all.calls.empty());
    reply(all.next_call(), {0});
    CHECK(all.results_of(again) == words{0});
}

TEST_CASE_METHOD(before_any_program, "READ replies have their attributes even if the server leaves them out",
                 "[gateway]") {
    const words attributes(21, 9);
    const words data = words{5, 1} + opaque(pattern(5));
    const words arguments = opaque(pattern(8)) + words{0, 0, 5};
    const auto read = [&](const words& results) {
        const auto call = start(nfs3_read, arguments);
        reply(next_call(), results);
        return call;
    };

    const auto bare = read(words{0, 0} + data);
    request getattr = next_call();
    CHECK(getattr.procedure() == 1);
    CHECK(to_words(getattr.arguments().stream.span()) == opaque(pattern(8)));
    SECTION("they come from a GETATTR") {
        reply(std::exchange(getattr, {}), words{0} + attributes);
        CHECK(results_of(bare) == words{0, 1} + attributes + data);
        CHECK(results_of(read(words{0, 1} + attributes + data)) == words{0, 1} + attributes + data);
    }
    SECTION("if that fails so does the READ") {
        reply(std::exchange(getattr, {}), {70});
        CHECK(results_of(bare) == words{70, 0});
    }
    SECTION("if the server fails at that the READ does too and later replies keep them") {
        getattr.fail(errc::system_error);
        CHECK(client->wait(bare) == errc::system_error);
        CHECK(results_of(read(words{0, 1} + attributes + data)) == words{0, 1} + attributes + data);
    }
    SECTION("if the server has no GETATTR no later reply has them") {
        getattr.fail(errc::procedure_unavailable);
        CHECK(results_of(bare) == words{0, 0} + data);
        reconnect();
        CHECK(results_of(read(words{0, 1} + attributes + data)) == words{0, 0} + data);
    }
}

TEST_CASE_METHOD(before_any_program, "no READ reply under RPCSEC_GSS has attributes", "[gateway]") {
    const words data = words{5, 1} + opaque(pattern(5));
    for (const words& head : {words{0, 1} + words(21, 9), words{0, 0}}) {
        const auto call = start(nfs3_read, opaque(pattern(8)) + words{0, 0, 5},
                                {auth_flavor::rpcsec_gss, xdr::bytes::copy_of(to_bytes({1, 0, 1, 1, 0}))});
        reply(next_call(), head + data);
        CHECK(results_of(call) == words{0, 0} + data);
    }
}

TEST_CASE_METHOD(through_gateway, "XIDs and credentials and verifiers cross untouched", "[gateway]") {
    const opaque_auth credential{auth_flavor{77}, on_heap(397, 1)};
    const opaque_auth verifier{auth_flavor{78}, on_heap(5, 2)};
    const auto call =
        client->start(procedure<std::uint32_t, std::uint32_t>{9}, 5,
                      {.xid = 1234, .program = manual_program, .credential = &credential, .verifier = &verifier});
    request came = server->next_request();
    CHECK((came.xid() == 1234 && came.procedure() == 9 && came.decode<std::uint32_t>().value() == 5));
    CHECK((came.credential().flavor == credential.flavor && came.credential().body == credential.body));
    CHECK((came.verifier().flavor == verifier.flavor && came.verifier().body == verifier.body));
    came.set_verifier(credential);
    came.reply(6U);
    REQUIRE_FALSE(client->wait(call));
    CHECK((*call->got == 6 && call->got.header().verifier.body == credential.body));
}

TEST_CASE_METHOD(through_gateway, "each refusal of the server reaches the client", "[gateway]") {
    CHECK(client->wait(client->start(ping::null, {}, {.program = 100227})) == errc::program_unavailable);
    CHECK(client->wait(client->start(procedure<>{99})) == errc::procedure_unavailable);
    CHECK(client->wait(client->start(procedure<>{ping::read.number})) == errc::garbage_arguments);
    const auto version = client->start(ping::null, {}, {.version = 5});
    CHECK(client->wait(version) == errc::version_unavailable);
    CHECK(version->got.header().versions == version_range{1, 1});
    const auto denied = client->start(ping::null, {}, by_hand);
    server->next_request().deny(auth_status::too_weak);
    CHECK(client->wait(denied) == errc::auth_error);
    CHECK(denied->got.header().auth == auth_status::too_weak);
    CHECK(client->counts().connections == 1);
}

TEST_CASE_METHOD(through_gateway, "losing either connection closes the other", "[gateway]") {
    const auto call = client->start(ping::null, {}, by_hand);
    request held = server->next_request();
    bool closed = false;
    held.peer().on_close([&] { closed = true; });
    if (GENERATE(false, true)) {
        client.reset();
        held.reply();  // A server on TCP stays until it has answered.
    } else {
        held.peer().close();
        CHECK(client->wait(call) == errc::connection_lost);
        client->call(ping::null);
    }
    CHECK(place->run_until([&] { return closed; }));
}

TEST_CASE_METHOD(through_gateway, "a server that is not there costs the client its connection", "[gateway]") {
    server.reset();
    CHECK(client->wait(client->start(ping::null)) == errc::connection_lost);
}

TEST_CASE("a slow server gets no more calls than the client has credits", "[gateway]") {
    through_gateway all{{.connection = {.credits = 4}}};
    all.client->call(ping::null);
    std::vector<call_handle<xdr::none>> calls;
    while (calls.size() < 20) { calls.push_back(all.client->start(ping::null, {}, by_hand)); }
    for (std::size_t left = calls.size(); left > 0; --left) {
        REQUIRE(all.place->run_until([&] { return all.server->requests.size() >= std::min<std::size_t>(left, 4); }));
        CHECK(all.server->requests.size() <= 4);
        all.server->next_request().reply();
    }
    for (const auto& call : calls) { CHECK_FALSE(all.client->wait(call)); }
}

TEST_CASE_METHOD(through_gateway, "callbacks pause after 32 until the client has had a reply of its own", "[gateway]") {
    int served = 0;
    client->core->serve(ping::program, ping::version, [&](request call) {
        ++served;
        call.reply();
    });
    client->call(ping::null);
    const auto call = client->start(ping::callback, 40);
    REQUIRE(place->run_until([&] { return served >= 32; }));
    CHECK((served == 32 && call->completions == 0));
    while (call->completions == 0) { client->call(ping::null); }
    CHECK(*call->got == 40);
}

TEST_CASE("a client from outside the allowed networks reaches no server", "[gateway]") {
    gateway::settings chosen;
    chosen.allowed.add("192.0.2.0/24");
    through_gateway all{chosen};
    CHECK(all.client->wait(all.client->start(ping::null)));
    CHECK(all.server->counts().connections == 0);
}

TEST_CASE("a reserved port is used if that is allowed and its lack is logged if not", "[gateway]") {
    std::atomic<bool> told = false;
    through_gateway all{{.reserved_port = true, .connection = {.log = [&](log_level, std::string_view line) {
                                                    told = told ||
                                                           line.find("CAP_NET_BIND_SERVICE") != std::string_view::npos;
                                                }}}};
    const auto call = all.client->start(ping::null, {}, by_hand);
    REQUIRE(all.place->run_until([&] { return call->completions > 0 || !all.server->requests.empty(); }));
    CHECK((call->completions > 0 ? told.load() : all.server->next_request().connection().remote.port < 1024));
}

}  // namespace
}  // namespace rpcrdma::test
