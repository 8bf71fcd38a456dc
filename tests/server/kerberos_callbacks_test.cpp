/// Callbacks in a context that their client has made. It runs under with-kdc.

#include "tests/support/kerberos.hpp"

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;

constexpr procedure<xdr::bytes, xdr::bytes> repeat{.number = 1, .max_reply_bytes = 512};

struct called_back {
    explicit called_back(std::unique_ptr<world> where = std::make_unique<sim_world>(),
                         security weakest = security::none)
        : place{std::move(where)},
          server{*place, server_side()},
          client{*place, server.bound, {.security = {security::krb5, "nfs@localhost", weakest}}} {
        client.core->serve(ping::program, ping::version, [this](request call) {
            levels.push_back(call.security());
            caller = call.principal() != nullptr ? call.principal()->name : "";
            call.reply(call.decode<xdr::bytes>().value());
        });
        client.start(ping::null, {}, {.program = manual_program});
        first = server.next_request();
    }

    /// The smallest thresholds leave a callback least room.
    static server_options server_side() {
        server_options options = taking();
        options.connection.inline_send_bytes = options.connection.inline_receive_bytes = 1024;
        options.security.max_lifetime = 30s;
        options.security.max_contexts = 1;
        return options;
    }

    std::error_code call_back(const peer& to, const call_options& options = {}) {
        std::optional<std::error_code> ending;
        const xdr::bytes data = on_heap(501);
        to.call(ping::program, ping::version, repeat, data, options, [&](std::error_code error, reply<xdr::bytes> got) {
            ending = error;
            refusal = got.header().auth;
            if (!error) { CHECK(*got == data); }
        });
        REQUIRE(place->run_until([&] { return ending.has_value(); }));
        return *ending;
    }

    std::unique_ptr<world> place;
    std::vector<security> levels;
    std::string caller;
    auth_status refusal{};
    test_server server;
    test_client client;
    request first;
};

TEST_CASE("callbacks are protected once the server says so", "[gss][rfc5661-18.36.3]") {
    const transport kind = GENERATE(transport::verbs, transport::iwarp, transport::tcp);
    called_back both{kind == transport::verbs ? std::make_unique<sim_world>()
                                              : make_real_world({kind, "127.0.0.1", 0})};
    const peer client = both.first.peer();
    CHECK_FALSE(both.call_back(client));
    CHECK(both.caller.empty());
    for (const security level : {security::krb5, security::krb5i, security::krb5p}) {
        both.first.protect_callbacks(level);
        CHECK_FALSE(both.call_back(client));
        CHECK(both.caller.starts_with("nfs/localhost@"));
    }
    const opaque_auth plain;
    CHECK_FALSE(both.call_back(client, {.credential = &plain}));
    CHECK(both.levels == std::vector{security::none, security::krb5, security::krb5i, security::krb5p, security::none});
}

TEST_CASE("a client refuses a callback that is too weak, forged, or in no context of its own", "[gss]") {
    called_back both{std::make_unique<sim_world>(), security::krb5i};
    const peer client = both.first.peer();
    const auto refusal_of = [&](const call_options& options = {}) {
        CHECK(both.call_back(client, options) == errc::auth_error);
        CHECK(client.backchannel_error() == errc::auth_error);
        return both.refusal;
    };
    CHECK(refusal_of() == auth_status::too_weak);
    both.first.protect_callbacks(security::krb5);
    CHECK(refusal_of() == auth_status::too_weak);
    both.first.protect_callbacks(security::krb5p, on_heap(16).span());
    CHECK(refusal_of() == auth_status::gss_credential_problem);
    // What the client itself has signed.
    CHECK(refusal_of(
              {.xid = both.first.xid(), .credential = &both.first.credential(), .verifier = &both.first.verifier()}) ==
          auth_status::gss_credential_problem);
    CHECK(both.levels.empty());

    both.first.protect_callbacks(security::krb5p, both.client.core->context_handle().span());
    CHECK_FALSE(both.call_back(client));
    CHECK_FALSE(client.backchannel_error());
}

TEST_CASE("callbacks follow a client from context to context", "[gss]") {
    auto simulated = std::make_unique<sim_world>();
    sim_world& place = *simulated;
    called_back both{std::move(simulated)};
    const peer client = both.first.peer();
    both.first.protect_callbacks(security::krb5p);
    both.first.reply();
    for (int round = 0; round < 3; ++round) {
        const xdr::bytes before = both.client.core->context_handle();
        place.loop->advance(31s);
        CHECK(both.call_back(client) == errc::kerberos_failed);
        CHECK(client.backchannel_error() == errc::kerberos_failed);
        both.client.call(ping::null);
        CHECK_FALSE(both.client.core->context_handle() == before);
        CHECK_FALSE(both.call_back(client));
    }
    CHECK(both.levels == std::vector(3, security::krb5p));
}

TEST_CASE("a callback that waits for a credit keeps the level that it started at", "[gss]") {
    called_back both;
    const peer client = both.first.peer();
    both.first.protect_callbacks(security::krb5p);
    for (int count = 0; count < 100; ++count) {
        client.call(ping::program, ping::version, repeat, {}, {},
                    [](std::error_code /*error*/, const auto& /*got*/) {});
    }
    both.first.protect_callbacks(security::krb5);
    CHECK_FALSE(both.call_back(client));
    CHECK(std::ranges::count(both.levels, security::krb5p) == 100);
}

TEST_CASE("only Kerberos protects callbacks", "[gss]") {
    called_back both;
    CHECK_THROWS_AS(both.first.protect_callbacks(security::sys), std::invalid_argument);
    CHECK_THROWS_AS(both.first.protect_callbacks(security::krb5, on_heap(381).span()), std::invalid_argument);
    test_client plain{*both.place, both.server.bound};
    plain.start(ping::null, {}, {.program = manual_program});
    CHECK_THROWS_AS(both.server.next_request().protect_callbacks(security::krb5), std::invalid_argument);
    CHECK_THROWS_WITH((test_client{*both.place, both.server.bound, {.security = {.weakest_callback = security::krb5}}}),
                      Catch::Contains("weakest_callback"));
}

}  // namespace
}  // namespace rpcrdma::test
