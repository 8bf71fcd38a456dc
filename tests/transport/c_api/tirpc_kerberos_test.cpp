/// libtirpc's own RPCSEC_GSS on our handles, and against our own. It runs under with-kdc.

#include "tests/support/kerberos.hpp"
#include "tests/transport/c_api/ping_by_rpcgen.hpp"
#include "transport/gss/messages.hpp"

#include <rpcrdma/clnt.h>
#include <rpcrdma/security.h>
#include <rpcrdma/svc.h>

#include <rpc/rpcsec_gss.h>

#include <atomic>
#include <thread>

// libtirpc's client leaks a context that it is refused.
extern "C" const char* __lsan_default_suppressions() {
    return "leak:libtirpc.so";
}  // NOLINT: the name is the sanitizer's.

namespace rpcrdma::test {
namespace {

constexpr std::array sizes{0U, 1U, 3001U, 5120U, 70'002U, 1U << 20U};

rpcgen_server serve(const std::string& scheme, const rpcrdma_options* options,
                    const std::string& keytab = "service.keytab") {
    ::setenv("KRB5_KTNAME", kdc_file(keytab).c_str(), 1);
    std::string service = "nfs@localhost";
    std::string mechanism = "kerberos_v5";
    REQUIRE(::rpc_gss_set_svc_name(service.data(), mechanism.data(), 0, PING_PROGRAM, PING_V1));
    return {scheme, options};
}

class gss_client {
public:
    gss_client(const std::string& url, security level, const rpcrdma_options* options = nullptr)
        : handle_{rpcrdma_clnt_create(url.c_str(), PING_PROGRAM, PING_V1, options)} {
        REQUIRE(handle_ != nullptr);
        std::string service = "nfs@localhost";
        std::string mechanism = "kerberos_v5";
        const rpc_gss_service_t protection = level == security::krb5p   ? rpcsec_gss_svc_privacy
                                             : level == security::krb5i ? rpcsec_gss_svc_integrity
                                                                        : rpcsec_gss_svc_none;
        auth_ = ::rpc_gss_seccreate(handle_, service.data(), mechanism.data(), protection, nullptr, nullptr, nullptr);
        if (auth_ != nullptr) { handle_->cl_auth = auth_; }
    }
    gss_client(const gss_client&) = delete;
    gss_client& operator=(const gss_client&) = delete;
    ~gss_client() {
        if (auth_ != nullptr) { auth_destroy(auth_); }
        clnt_destroy(handle_);
    }

    [[nodiscard]] bool has_context() const noexcept { return auth_ != nullptr; }
    [[nodiscard]] bool echoes(std::uint32_t size) const {
        const xdr::bytes data = on_heap(size, size);
        ping_blob sent{1, {size, reinterpret_cast<char*>(data.data())}, 2};
        ping_blob* const got = has_context() ? ping_echo_1(&sent, handle_) : nullptr;
        UNSCOPED_INFO(clnt_sperror(handle_, "the echo"));
        if (got == nullptr) { return false; }
        const bool is_same = std::string_view{got->data.data_val, got->data.data_len} == data.text();
        clnt_freeres(handle_, reinterpret_cast<xdrproc_t>(reinterpret_cast<void (*)()>(xdr_ping_blob)), got);
        return is_same;
    }

private:
    CLIENT* handle_;
    AUTH* auth_ = nullptr;
};

constexpr std::array levels{security::krb5, security::krb5i, security::krb5p};

TEST_CASE("an SVCXPRT serves many contexts at once, and clients that come and go", "[gss][tirpc]") {
    const c_options bindings = ping_bindings(GENERATE(true, false));
    const rpcgen_server server = serve(GENERATE(as<std::string>{}, "iwarp", "tcp"), bindings.get());
    std::deque<gss_client> clients;
    for (std::size_t index = 0; index < 9; ++index) {
        clients.emplace_back(server.url, levels[index % 3], bindings.get());
    }
    for (const std::uint32_t size : sizes) {
        CAPTURE(size);
        for (const gss_client& each : clients) { REQUIRE(each.echoes(size)); }
    }

    // The dispatcher asks who has made each NULL call, which the end of a context is too.
    while (clients.size() > 1) { clients.pop_back(); }

    // These leave without a word, and the next gets their memory.
    const address where = parse_address(server.url).value();
    const auto place = make_real_world(where);
    for (int round = 0; round < 20; ++round) {
        test_client passing{*place, where, with(security::krb5i)};
        for (int count = 0; count < 8; ++count) { passing.call(ping::null); }
    }
    CHECK(clients.front().echoes(1));
}

TEST_CASE("our client works with libtirpc's RPCSEC_GSS, within its window of 5", "[gss][tirpc]") {
    const security level = GENERATE(from_range(levels));
    const bool is_ours = GENERATE(true, false);
    CAPTURE(to_string(level), is_ours);
    const c_options bindings = ping_bindings(true);
    const rpcgen_server server = serve("iwarp", bindings.get());
    const address where = parse_address(is_ours ? server.url : server.plain_url).value();
    const auto place = make_real_world(where);
    test_client client{*place, where, with(level)};
    // libtirpc's own TCP handle wraps in place, and so garbles a reply beyond its buffer of 64 KiB.
    const std::uint32_t large = is_ours ? 1 << 20 : 60'002;
    std::vector<std::pair<xdr::bytes, call_handle<ping::blob>>> calls;
    for (std::uint32_t index = 0; index < 60; ++index) {
        const xdr::bytes data = on_heap(index % 7 == 0 ? large : index, index);
        calls.emplace_back(data, client.start(ping::echo, {1, data, 2}));
    }
    for (const auto& [data, call] : calls) {
        REQUIRE_FALSE(client.wait(call));
        CHECK(call->got->data == data);
    }
    CHECK((client.counts().write_chunk_replies > 0) == (is_ours && level == security::krb5));

    // Only our handle keeps a context for another connection.
    const xdr::bytes before = client.core->context_handle();
    client.core->connection()->close(errc::peer_closed);
    place->settle();
    if (is_ours) {
        client.call(ping::null);
        CHECK(client.core->context_handle() == before);
    }
}

TEST_CASE("a call that is not signed can neither end a context nor wind its window back", "[gss][tirpc]") {
    const rpcgen_server server = serve("iwarp", nullptr);
    const address where = parse_address(server.url).value();
    const auto place = make_real_world(where);
    test_client victim{*place, where, with(security::krb5i)};
    victim.call(ping::null);
    const xdr::bytes handle = victim.core->context_handle();

    test_client other{*place, where};
    const auto refusal_of = [&](detail::gss::control purpose, std::uint32_t sequence) {
        const opaque_auth credential =
            detail::gss::encode({.procedure = purpose, .sequence = sequence, .handle = handle});
        const auto call = other.start(procedure<xdr::bytes>{}, on_heap(40), {.credential = &credential});
        CHECK(other.wait(call) == errc::auth_error);
        return call->got.header().auth;
    };
    CHECK(refusal_of(detail::gss::control::data, detail::gss::max_sequence) == auth_status::gss_context_problem);
    CHECK(refusal_of(detail::gss::control::continue_init, 2) == auth_status::rejected_credential);
    victim.call(ping::null);
    CHECK(victim.core->context_handle() == handle);
}

TEST_CASE("beyond its limit an SVCXPRT forgets the least recently used context", "[gss][tirpc]") {
    const c_options options = ping_bindings(true);
    REQUIRE(rpcrdma_options_set(options.get(), RPCRDMA_OPT_MAX_CONTEXTS, 2) == 0);
    const rpcgen_server server = serve("iwarp", options.get());
    const gss_client first{server.url, security::krb5i};
    const gss_client second{server.url, security::krb5i};
    CHECK(first.echoes(1));
    const gss_client third{server.url, security::krb5i};
    CHECK_FALSE(second.echoes(1));
    CHECK(first.echoes(1));
    CHECK(third.echoes(1));
}

TEST_CASE("a CLIENT that is refused a context says so", "[gss][tirpc]") {
    const rpcgen_server server = serve("iwarp", nullptr, "stale.keytab");
    CHECK_FALSE(gss_client{server.url, security::krb5}.has_context());
}

TEST_CASE("a CLIENT keeps its chunks under krb5 alone", "[gss][tirpc][rfc8166-8.2.2]") {
    const security level = GENERATE(from_range(levels));
    const auto place = make_real_world({transport::iwarp, "127.0.0.1", 0});
    test_server server{*place, taking()};
    const c_options bindings = ping_bindings(true);
    std::atomic<bool> is_done = false;
    std::thread caller{[&] {
        {
            const gss_client client{to_string(server.bound), level, bindings.get()};
            CHECK(client.echoes(60'002));
        }
        is_done = true;
        place->event_loop()->post([] {});
    }};
    const bool has_ended = place->run_until([&] { return is_done.load(); });
    caller.join();
    CHECK(has_ended);
    CHECK(server.counts().read_chunk_calls == (level == security::krb5 ? 1 : 0));
    CHECK(server.counts().write_chunk_replies == (level == security::krb5 ? 1 : 0));
}

TEST_CASE("the handles refuse the options of our own Kerberos", "[gss][tirpc]") {
    const c_options options = ping_bindings(true);
    REQUIRE(rpcrdma_options_set_security(options.get(), RPCRDMA_SEC_KRB5P, nullptr) == 0);
    REQUIRE(rpcrdma_options_accept_security(options.get(), RPCRDMA_SEC_KRB5P) == 0);
    CHECK(rpcrdma_clnt_create("tcp://127.0.0.1:1", PING_PROGRAM, PING_V1, options.get()) == nullptr);
    CHECK_THAT(rpcrdma_last_error(), Catch::Contains("rpc_gss_seccreate"));
    CHECK(rpcrdma_svc_create("tcp://127.0.0.1:0", options.get()) == nullptr);
    CHECK_THAT(rpcrdma_last_error(), Catch::Contains("rpc_gss_set_svc_name"));
}

}  // namespace
}  // namespace rpcrdma::test
