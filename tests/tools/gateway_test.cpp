/// A gateway in this process, between our client on iwarp and our server on TCP.

#include "tests/support/endpoints.hpp"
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
    CHECK(client->tally().connections == 1);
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

TEST_CASE_METHOD(through_gateway, "calls back pause after 32 until the client has had a reply of its own",
                 "[gateway]") {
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
    CHECK(all.server->tally().connections == 0);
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
