/// RPCSEC_GSS between our client and server, and against calls that are made by hand. It runs under with-kdc.

#include "tests/support/kerberos.hpp"
#include "transport/gss/messages.hpp"
#include "transport/gss/sequence_window.hpp"

#include <filesystem>
#include <fstream>
#include <random>
#include <set>

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;
namespace gss = detail::gss;

/// Makes each part of its calls itself, so that it can get one wrong.
struct client_by_hand {
    client_by_hand(world& place, const address& server) : plain{place, server} {
        const opaque_auth creating = gss::encode({.procedure = gss::control::init});
        const auto made = plain.call(procedure<xdr::bytes, gss::init_results>{.max_reply_bytes = 512},
                                     keys->advance({}).token, {.credential = &creating});
        REQUIRE(keys->advance(made->token.span()).major == gss::complete);
        CHECK(gss::verify_number(*keys, made->window, made.header().verifier));
        credential.handle = made->handle;
    }

    using change = std::function<void(xdr::bytes&)>;

    call_handle<xdr::message> start(std::uint32_t sequence, const change& to_body = {},
                                    const change& to_signature = {}) {
        const std::uint32_t number = credential.procedure == gss::control::data ? ping::echo.number : 0;
        credential.sequence = sequence;
        const opaque_auth& sent = kept.emplace_back(gss::encode(credential));
        opaque_auth& verifier = kept.emplace_back(opaque_auth{
            auth_flavor::rpcsec_gss,
            keys->sign(gss::signed_part(xid, {ping::program, ping::version, number}, sent).span()).value()});
        xdr::encoder bare;
        bare.put(ping::long_blob{1, on_heap(data_bytes), 2});
        xdr::encoder wrapped;
        gss::protect(*keys, credential, bare.finish(), xdr::pool{}, wrapped);
        xdr::bytes body = xdr::bytes::copy_of(wrapped.finish().flatten().span());
        if (to_body) { to_body(body); }
        if (to_signature) { to_signature(verifier.body); }
        return plain.start(
            raw_procedure{number}, xdr::buffer{body},
            {.bound = reply_bound{512 + data_bytes}, .xid = xid++, .credential = &sent, .verifier = &verifier});
    }
    std::error_code call(std::uint32_t sequence, const change& to_body = {}) {
        return plain.wait(start(sequence, to_body));
    }
    auth_status refusal_of(const call_handle<xdr::message>& call) {
        CHECK(plain.wait(call) == errc::auth_error);
        return call->got.header().auth;
    }

    std::deque<opaque_auth> kept;
    test_client plain;
    std::shared_ptr<gss::context> keys = gss::make_initiator("nfs@localhost").value();
    gss::credential credential{.protection = gss::service::integrity};
    std::uint32_t xid = 1;
    std::uint32_t data_bytes = 100;
};

void flip_a_bit(xdr::bytes& data) { data.data()[data.size() / 2] ^= std::byte{1}; }

TEST_CASE("calls of every size arrive whole at each level", "[gss][rfc8166-8.2.2]") {
    const security level = GENERATE(security::krb5, security::krb5i, security::krb5p);
    const transport kind = GENERATE(transport::verbs, transport::iwarp, transport::tcp);
    CAPTURE(to_string(level), to_string(kind));
    const std::unique_ptr<world> place = kind == transport::verbs ? std::make_unique<sim_world>(with_windows())
                                                                  : make_real_world({kind, "127.0.0.1", 0});
    test_server server{*place, taking()};
    test_client client{*place, server.bound, with(level)};
    std::set<std::uint32_t> sizes{0, 1, 3, 70'001, 1 << 20};
    for (std::uint32_t size = 4400; size < 5200; size += 23) { sizes.insert(size); }
    for (const std::uint32_t size : sizes) {
        CAPTURE(size);
        const xdr::bytes data = on_heap(size, size);
        CHECK(client.call(ping::echo, {1, data, 2})->data == data);
        CHECK(client.call(ping::long_echo, {1, data, 2})->data == data);
    }
    const xdr::bytes into = on_heap(20'001);
    const auto got = client.call(ping::read, {0, 20'001}, {.into = {&into, 1}});
    CHECK(got->data() == into.data());
    CHECK(into == rpcping::pattern{20'001}.at(0, 20'001));

    const bool places = level == security::krb5 && kind != transport::tcp;
    CHECK((client.counts().read_chunk_calls > 0) == places);
    CHECK((client.counts().write_chunk_replies > 0) == places);
    CHECK(client.wait(client.start(ping::null, {}, {.program = 77})) == errc::program_unavailable);
    CHECK(client.wait(client.start(ping::null, {}, {.version = 9})) == errc::version_unavailable);
}

TEST_CASE("a handler gets the principal, and the reply cache keeps principals apart", "[gss]") {
    sim_world place;
    test_server server{place, taking()};
    constexpr procedure<std::uint32_t, std::uint32_t> cached{.number = cached_procedure};
    const call_options same_call{.xid = 7, .program = manual_program};
    const auto answer = [&](const std::string& name, std::uint32_t with_number) {
        request call = server.next_request();
        CHECK(call.security() == security::krb5p);
        CHECK(call.principal()->name == name);
        call.reply(with_number);
    };

    test_client ada{place, server.bound, with(security::krb5p)};
    const auto first = ada.start(cached, 1, same_call);
    answer("ada@LAB.TEST", 10);
    REQUIRE_FALSE(ada.wait(first));
    // It comes again in another context, and gets the old results under a new seal.
    CHECK(*test_client{place, server.bound, with(security::krb5p)}.call(cached, 1, same_call) == 10);

    const other_cache as_bob{"bob.cache"};
    test_client bob{place, server.bound, with(security::krb5p)};
    const auto second = bob.start(cached, 1, same_call);
    answer("bob@LAB.TEST", 20);
    REQUIRE_FALSE(bob.wait(second));
    CHECK(*second->got == 20);
}

TEST_CASE("a weaker level than allowed is refused but for the NULL procedure", "[gss]") {
    sim_world place;
    test_server server{place, taking({security::krb5p})};
    test_client client{place, server.bound, with(GENERATE(security::none, security::krb5, security::krb5i))};
    client.call(ping::null);
    const auto weak = client.start(ping::read, {0, 1});
    CHECK(client.wait(weak) == errc::auth_error);
    CHECK(weak->got.header().auth == auth_status::too_weak);
}

TEST_CASE("a call that is wrong costs only itself", "[gss][rfc2203-5.3.3]") {
    const auto place = make_real_world({GENERATE(transport::iwarp, transport::tcp), "127.0.0.1", 0});
    server_options options = taking();
    options.connection.credits = 8;
    test_server server{*place, options};
    client_by_hand client{*place, server.bound};
    client.credential.protection = GENERATE(gss::service::integrity, gss::service::privacy);
    REQUIRE_FALSE(client.call(5000));

    CHECK(client.call(5001, flip_a_bit) == errc::garbage_arguments);
    CHECK(client.refusal_of(client.start(5002, {}, flip_a_bit)) == auth_status::gss_credential_problem);
    xdr::bytes earlier;
    REQUIRE_FALSE(client.call(5003, [&](const xdr::bytes& body) { earlier = body; }));
    CHECK(client.call(5004, [&](xdr::bytes& body) { body = earlier; }) == errc::garbage_arguments);

    const auto replay = client.start(5000);
    const auto too_old = client.start(5004 - gss::sequence_window::size);
    CHECK_FALSE(client.call(5002));
    CHECK(replay->completions + too_old->completions == 0);
    CHECK(server.counts().bad_messages == 2);
    CHECK(server.pings_run == 3);
    CHECK(client.plain.counts().connections == 1);

    SECTION("the last sequence number") {
        CHECK(client.refusal_of(client.start(gss::max_sequence)) == auth_status::gss_context_problem);
    }
    SECTION("a context that has been destroyed") {
        client.credential.procedure = gss::control::destroy;
        CHECK_FALSE(client.call(6000));
        client.credential.procedure = gss::control::data;
        CHECK(client.refusal_of(client.start(6001)) == auth_status::gss_credential_problem);
    }
}

TEST_CASE("no change to one byte of a body changes what it says", "[gss]") {
    const auto ours = gss::make_initiator("nfs@localhost").value();
    const auto theirs = gss::make_acceptor(kdc_file("service.keytab")).value();
    REQUIRE(ours->advance(theirs->advance(ours->advance({}).token.span()).token.span()).major == gss::complete);
    const gss::credential call{.sequence = 9, .protection = GENERATE(gss::service::integrity, gss::service::privacy)};
    const xdr::pool memory;
    const xdr::bytes arguments = on_heap(8);
    xdr::encoder out;
    gss::protect(*ours, call, xdr::buffer{arguments}, memory, out);
    const xdr::bytes sound = out.finish().flatten();

    for (std::size_t at = 0; at < sound.size(); ++at) {
        // A token's rotation count is not protected (RFC 4121, section 4.2.4), and a whole turn changes nothing.
        const bool is_rotation = call.protection == gss::service::privacy && (at == 10 || at == 11);
        for (unsigned bits = 1; bits < 256; ++bits) {
            xdr::message changed{.stream = xdr::bytes::copy_of(sound.span())};
            changed.stream.data()[at] ^= static_cast<std::byte>(bits);
            if (!gss::unprotect(*theirs, call, changed, memory)) { continue; }
            CAPTURE(at, bits);
            CHECK(is_rotation);
            CHECK(changed.stream == arguments);
        }
        xdr::message cut{.stream = sound.first(at)};
        CHECK_FALSE(gss::unprotect(*theirs, call, cut, memory));
    }
}

TEST_CASE("no credential that is made up gets through", "[gss]") {
    sim_world place;
    test_server server{place, taking()};
    client_by_hand client{place, server.bound};
    std::mt19937 dice{1};
    for (int count = 0; count < 500; ++count) {
        opaque_auth made_up = gss::encode(client.credential);
        made_up.body.data()[dice() % made_up.body.size()] = static_cast<std::byte>(count % 7);
        if (count % 4 == 0) { made_up.body = made_up.body.first(dice() % made_up.body.size()); }
        CHECK(client.plain.wait(client.plain.start(ping::read, {0, 1}, {.credential = &made_up})) == errc::auth_error);
    }
    CHECK(server.pings_run == 0);
}

TEST_CASE("a context outlives a connection, and is made again when it has expired or been evicted", "[gss]") {
    sim_world place;
    int contexts = 0;
    server_options options = taking();
    options.security.max_contexts = 1;
    options.security.max_lifetime = 100s;
    options.connection.log = [&](log_level /*level*/, std::string_view line) {
        contexts += line.ends_with("is ada@LAB.TEST") ? 1 : 0;
    };
    test_server server{place, options};
    test_client client{place, server.bound, with(security::krb5i)};
    client.call(ping::read, {0, 1});
    client.core->connection()->close(errc::peer_closed);
    place.settle();
    client.call(ping::read, {0, 1});
    CHECK(contexts == 1);

    place.loop->advance(101s);
    client.call(ping::read, {0, 1});
    CHECK(contexts == 2);

    test_client{place, server.bound, with(security::krb5)}.call(ping::null);
    std::vector<call_handle<xdr::eligible<>>> calls;
    while (calls.size() < 300) { calls.push_back(client.start(ping::read, {0, 1})); }
    for (const auto& each : calls) { REQUIRE_FALSE(client.wait(each)); }
    CHECK(contexts == 4);
}

TEST_CASE("a call that waits for its Read chunk is not left behind the window", "[gss][rfc2203-5.3.3.1]") {
    sim_world place;
    server_options options = taking();
    options.max_fetched_bytes = 100'000;
    test_server server{place, options};
    test_client other{place, server.bound, with(security::krb5)};
    const auto holder = other.start(ping::write, {false, on_heap(90'000)}, {.program = manual_program});
    request held = server.next_request();

    client_by_hand client{place, server.bound};
    client.credential.protection = gss::service::none;
    REQUIRE_FALSE(client.call(1));
    client.data_bytes = 90'000;
    const auto large = client.start(2);
    client.data_bytes = 100;
    std::vector<call_handle<xdr::message>> small;
    for (std::uint32_t sequence = 3; sequence < gss::sequence_window::size + 100; ++sequence) {
        small.push_back(client.start(sequence));
    }
    place.loop->advance(5s);
    CHECK(large->completions == 0);
    CHECK(small.front()->completions == 1);

    held.reply(ping::write_result{});
    CHECK_FALSE(client.plain.wait(large));
    CHECK_FALSE(client.plain.wait(small.back()));
}

TEST_CASE("a server that only passes RPCSEC_GSS on keeps the order of its calls", "[gss][rfc2203-5.3.3.1]") {
    sim_world place;
    test_server server{place, {.connection = {.credits = 256}, .max_fetched_bytes = 100'000}};
    test_client other{place, server.bound};
    const auto holder = other.start(ping::write, {false, on_heap(90'000)}, {.program = manual_program});
    request held = server.next_request();

    test_client client{place, server.bound, {.connection = {.credits = 256}}};
    client.call(ping::null);
    const opaque_auth credential = gss::encode({});
    for (std::uint32_t xid = 0; xid < 200; ++xid) {
        client.start(ping::write, {false, on_heap(xid % 50 == 0 ? 20'000 : 8)},
                     {.xid = xid, .program = manual_program, .credential = &credential});
    }
    client.call(ping::null, {}, {.xid = 1000});
    CHECK(server.requests.empty());

    held.reply(ping::write_result{});
    for (std::uint32_t xid = 0; xid < 200; ++xid) { REQUIRE(server.next_request().xid() == xid); }
}

TEST_CASE("a client that shuts down has the server forget its context", "[gss][rfc2203-5.4]") {
    sim_world place;
    test_server server{place, taking()};
    test_client client{place, server.bound, with(GENERATE(security::krb5, security::krb5i, security::krb5p))};
    const auto call = client.start(ping::null, {}, {.program = manual_program});
    request held = server.next_request();
    const opaque_auth credential{auth_flavor::rpcsec_gss, xdr::bytes::copy_of(held.credential().body.span())};
    const opaque_auth verifier{auth_flavor::rpcsec_gss, xdr::bytes::copy_of(held.verifier().body.span())};
    const std::uint32_t xid = held.xid();
    bool has_ended = false;
    client.core->shut_down([&](std::error_code /*error*/) { has_ended = true; });
    held.reply();
    REQUIRE(place.run_until([&] { return has_ended; }));
    CHECK_FALSE(call->error);

    // In a context that lived, a replay would be discarded.
    test_client again{place, server.bound};
    const auto replay = again.start(
        ping::null, {}, {.xid = xid, .program = manual_program, .credential = &credential, .verifier = &verifier});
    CHECK(again.wait(replay) == errc::auth_error);
    CHECK(replay->got.header().auth == auth_status::gss_credential_problem);
}

TEST_CASE("a call that sealing makes too large is refused, and the next is made", "[gss]") {
    sim_world place;
    test_server server{place, taking()};
    client_options options = with(security::krb5p);
    options.connection.max_message_bytes = 100'000;
    test_client client{place, server.bound, options};
    CHECK(client.wait(client.start(ping::write, {false, on_heap(99'940)})) == errc::call_too_large);
    CHECK(client.call(ping::write, {false, on_heap(99'000)})->count == 99'000);
}

TEST_CASE("a client takes no reply that is not signed for its call", "[gss][rfc2203-5.3.3.2]") {
    sim_world place;
    test_server real{place, taking()};
    test_server between{place};
    test_client onward{place, real.bound};
    test_client client{place, between.bound};
    const auto relay = [&](const std::function<void(opaque_auth&, xdr::bytes&)>& change) {
        request call = between.next_request();
        const auto passed = onward.start(raw_procedure{call.procedure()}, xdr::buffer{call.arguments().stream},
                                         {.bound = reply_bound{512},
                                          .xid = call.xid(),
                                          .program = manual_program,
                                          .credential = &call.credential(),
                                          .verifier = &call.verifier()});
        if (call.procedure() != 0) { real.next_request().reply(std::uint32_t{5}); }
        REQUIRE_FALSE(onward.wait(passed));
        opaque_auth verifier = passed->got.header().verifier;
        xdr::bytes body = passed->got->stream;
        change(verifier, body);
        call.set_verifier(verifier);
        call.reply(xdr::buffer{body});
    };
    client.core->close();
    client.core = std::make_shared<detail::client_core>(place.loop, place.devices(sim::role::client, {}),
                                                        std::vector{between.bound}, manual_program, 1,
                                                        with(GENERATE(security::krb5i, security::krb5p)));
    constexpr procedure<xdr::none, std::uint32_t> ask{.number = 1};

    const auto sound = client.start(ask);
    relay([](opaque_auth&, xdr::bytes&) {});
    relay([](opaque_auth&, xdr::bytes&) {});
    REQUIRE_FALSE(client.wait(sound));
    CHECK(*sound->got == 5);
    for (const int part : {0, 1, 2}) {
        const auto changed = client.start(ask);
        relay([&](opaque_auth& verifier, xdr::bytes& body) {
            if (part == 0) {
                verifier = {};
            } else {
                flip_a_bit(part == 1 ? verifier.body : body);
            }
        });
        CHECK(client.wait(changed) == errc::forged_reply);
    }
}

TEST_CASE("a context that cannot be made names the cause", "[gss]") {
    sim_world place;
    server_options options = taking();
    const auto failure = [&](const std::string& service = "nfs@localhost") {
        test_server server{place, options};
        test_client client{place, server.bound, with(security::krb5, service)};
        const std::error_code error = client.wait(client.start(ping::null));
        CHECK_FALSE((error && may_have_run(error)));
        return error;
    };
    CHECK_FALSE(failure("nfs/localhost"));
    CHECK(failure("nfs@elsewhere") == errc::unknown_service);
    SECTION("no ticket") {
        const other_cache nobody{"missing.cache"};
        CHECK(failure() == errc::no_ticket);
    }
    SECTION("a clock that is an hour ahead") {
        // A ticket cache starts with how far this host's clock is from the KDC's.
        std::filesystem::copy_file(kdc_file("ada.cache"), kdc_file("skewed.cache"));
        std::fstream{kdc_file("skewed.cache")}.seekp(8).write("\0\0\x0e\x10", 4);
        const other_cache skewed{"skewed.cache"};
        CHECK(failure() == errc::clock_skew);
    }
    SECTION("an old key, or another's") {
        options.security.keytab = kdc_file(GENERATE(as<std::string>{}, "stale.keytab", "bob.keytab"));
        CHECK(failure() == errc::wrong_key);
    }
    SECTION("no keytab") {
        options.security.keytab = kdc_file("missing.keytab");
        CHECK_THROWS_WITH(failure(), Catch::Contains("missing.keytab") && Catch::Contains("klist -k"));
    }
}

TEST_CASE("the sequence window admits each recent number once", "[gss][rfc2203-5.3.3.1]") {
    gss::sequence_window window;
    std::set<std::uint32_t> seen;
    std::mt19937 dice{2};
    std::uint32_t highest = 0;
    for (int count = 0; count < 20'000; ++count) {
        const auto ahead = static_cast<std::uint32_t>(dice() % (count % 500 == 0 ? 9000 : 40));
        const auto behind = static_cast<std::uint32_t>(dice() % (count % 3 == 0 ? 4200 : 40));
        const std::uint32_t number = highest + ahead - std::min(behind, highest + ahead);
        const bool is_recent = number + gss::sequence_window::size > highest;
        REQUIRE(window.admit(number) == (is_recent && seen.insert(number).second));
        highest = std::max(highest, number);
    }
}

}  // namespace
}  // namespace rpcrdma::test
