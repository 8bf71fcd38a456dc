/// rpcgen's stubs, dispatcher and XDR routines, unchanged, on the libtirpc face and against the C++ face.

#include "tests/support/endpoints.hpp"
#include "tests/transport/c_api/ping_by_rpcgen.hpp"

#include <rpcrdma/clnt.h>
#include <rpcrdma/svc.h>
#include <rpcrdma/xdr/tirpc.hpp>

#include <atomic>
#include <thread>

namespace rpcrdma::test {
namespace {

using c_client = std::unique_ptr<CLIENT, void (*)(CLIENT*)>;

constexpr std::array sizes{0U, 1U, 4U, 3001U, 5120U, 70'002U, 1U << 20U};
constexpr timeval minute{60, 0};

c_client connect(const std::string& url, const rpcrdma_options* options = nullptr) {
    c_client made{rpcrdma_clnt_create(url.c_str(), PING_PROGRAM, PING_V1, options),
                  [](CLIENT* handle) { clnt_destroy(handle); }};
    INFO(rpcrdma_last_error());
    REQUIRE(made != nullptr);
    return made;
}

xdrproc_t routine(auto* function) { return reinterpret_cast<xdrproc_t>(reinterpret_cast<void (*)()>(function)); }

clnt_stat call_with_nothing(CLIENT* client, rpcproc_t procedure, timeval timeout = minute) {
    return clnt_call(client, procedure, routine(xdr_void), nullptr, routine(xdr_void), nullptr, timeout);
}

rpc_err last_error_of(const c_client& client) {
    rpc_err error{};
    clnt_geterr(client.get(), &error);
    return error;
}

ping_blob blob_of(const xdr::bytes& data) {
    return {1, {ping::size_of(data), reinterpret_cast<char*>(data.data())}, 2};
}

bool holds(const ping_blob& got, const xdr::bytes& data) {
    return got.before == 1 && got.after == 2 && std::string_view{got.data.data_val, got.data.data_len} == data.text();
}

void echo_every_size(CLIENT* client) {
    for (const std::uint32_t size : sizes) {
        CAPTURE(size);
        const xdr::bytes data = on_heap(size, size);
        ping_blob sent = blob_of(data);
        for (const auto stub : {ping_echo_1, ping_long_1}) {
            ping_blob* const got = stub(&sent, client);
            INFO(rpcrdma_last_error());
            REQUIRE(got != nullptr);
            CHECK(holds(*got, data));
            clnt_freeres(client, routine(xdr_ping_blob), got);
        }
    }
}

/// An empty item is the hard one, as no routine ever shows its data.
void echo_pairs(CLIENT* client) {
    for (const auto& [one, other] : {std::pair{0U, 9001U}, {9001U, 0U}, {5U, 9002U}, {9003U, 20'001U}, {0U, 0U}}) {
        CAPTURE(one, other);
        const xdr::bytes first = on_heap(one, 1);
        const xdr::bytes second = on_heap(other, 2);
        ping_pair sent{blob_of(first), blob_of(second)};
        ping_pair* const got = ping_pair_1(&sent, client);
        INFO(rpcrdma_last_error());
        REQUIRE(got != nullptr);
        CHECK(holds(got->first, first));
        CHECK(holds(got->second, second));
        clnt_freeres(client, routine(xdr_ping_pair), got);
    }
}

TEST_CASE("rpcgen's stubs reach its dispatcher, with bindings and without, beside libtirpc's own socket") {
    const auto [client_binds, server_binds] =
        GENERATE(std::pair{false, false}, std::pair{false, true}, std::pair{true, true});
    const c_options options = ping_bindings(client_binds);
    if (client_binds) { REQUIRE(rpcrdma_options_set(options.get(), RPCRDMA_OPT_ALL_CHUNK_FORMS, GENERATE(0, 1)) == 0); }
    const rpcgen_server server{GENERATE("iwarp", "tcp"), ping_bindings(server_binds).get()};
    for (const std::string& url : {server.url, server.plain_url}) {
        CAPTURE(client_binds, server_binds, url);
        const c_client client = connect(url, options.get());
        CHECK(ping_null_1(nullptr, client.get()) != nullptr);
        echo_every_size(client.get());
        echo_pairs(client.get());
    }
}

TEST_CASE("a binding moves its items into chunks, and with none the reply is a long one") {
    const bool binds = GENERATE(false, true);
    const auto place = make_real_world({transport::iwarp, "127.0.0.1", 0});
    test_server server{*place};
    const c_options options = ping_bindings(binds);
    const xdr::bytes data = on_heap(1 << 20);
    std::atomic<int> outcome = 0;
    const std::jthread caller{[&] {
        CLIENT* const client =
            rpcrdma_clnt_create(to_string(server.bound).c_str(), PING_PROGRAM, PING_V1, options.get());
        ping_blob sent = blob_of(data);
        ping_blob* const got = client != nullptr ? ping_echo_1(&sent, client) : nullptr;
        outcome = got != nullptr && holds(*got, data) ? 1 : -1;
        if (got != nullptr) { clnt_freeres(client, routine(xdr_ping_blob), got); }
        if (client != nullptr) { clnt_destroy(client); }
    }};
    REQUIRE(place->run_until([&] { return outcome != 0; }));
    CHECK(outcome == 1);
    const counters seen = server.counts();
    CHECK((binds ? seen.read_chunk_calls : seen.long_calls) == 1);
    CHECK((binds ? seen.write_chunk_replies : seen.long_replies) == 1);
}

TEST_CASE("a dispatcher serves many calls at once, and takes a Read chunk only where its binding allows",
          "[rfc8166-6.1]") {
    const rpcgen_server server{"iwarp", ping_bindings(true).get()};
    const auto place = make_real_world({transport::iwarp, "127.0.0.1", 0});
    test_client client{*place, *parse_address(server.url)};
    std::vector<call_handle<xdr::eligible<>>> reads;
    reads.reserve(200);
    for (std::uint32_t index = 0; index < 200; ++index) {
        reads.push_back(client.start(ping::read, {index, 100 * index + 1}));
    }
    for (std::uint32_t index = 0; index < 200; ++index) {
        REQUIRE_FALSE(client.wait(reads[index]));
        CHECK((*reads[index]->got == rpcping::pattern{20'000}.at(index, 100 * index + 1)));
    }
    CHECK(client.counts().write_chunk_replies > 100);
    CHECK(*client.call(ping::callback, 0) == client.info().local.port);

    constexpr procedure<xdr::eligible<>> not_eligible{PING_READ};
    CHECK(client.wait(client.start(not_eligible, on_heap(9000))) == errc::garbage_arguments);
}

TEST_CASE("refusals, credentials and timeouts cross the libtirpc face") {
    const rpcgen_server server{"iwarp", nullptr};
    const c_client client = connect(server.url);
    CHECK(std::string_view{client->cl_netid} == "rdma");
    CHECK(call_with_nothing(client.get(), 99) == RPC_PROCUNAVAIL);
    CHECK(call_with_nothing(client.get(), PING_ECHO) == RPC_CANTDECODEARGS);
    CHECK(call_with_nothing(client.get(), PING_NULL, {0, 0}) == RPC_TIMEDOUT);

    u_int value = 1;
    CHECK(ping_callback_1(&value, client.get()) == nullptr);
    CHECK(last_error_of(client).re_status == RPC_SYSTEMERROR);
    CHECK(ping_delay_1(&value, client.get()) == nullptr);
    CHECK(last_error_of(client).re_why == AUTH_TOOWEAK);
    std::string name = "here";
    client->cl_auth = authunix_create(name.data(), 1234, 5, 0, nullptr);
    const u_int* const user = ping_delay_1(&value, client.get());
    REQUIRE(user != nullptr);
    CHECK(*user == 1234);
    auth_destroy(client->cl_auth);
    client->cl_auth = authnone_create();

    std::uint32_t word = 9;
    REQUIRE(clnt_control(client.get(), CLSET_VERS, &word));
    CHECK(call_with_nothing(client.get(), PING_NULL) == RPC_PROGVERSMISMATCH);
    CHECK(last_error_of(client).re_vers.high == 1);
    REQUIRE(clnt_control(client.get(), CLSET_PROG, &word));
    REQUIRE(clnt_control(client.get(), CLSET_XID, &word));
    CHECK(call_with_nothing(client.get(), PING_NULL) == RPC_PROGUNAVAIL);
    word = 0;
    CHECK(clnt_control(client.get(), CLGET_XID, &word));
    CHECK(word == 9);
}

TEST_CASE("a reply above the default bound fails with the cure, and threads share a CLIENT") {
    const rpcgen_server server{"iwarp", nullptr};
    const c_client client = connect(server.url);
    ping_read_args asked{0, 2 << 20};
    CHECK(ping_read_1(&asked, client.get()) == nullptr);
    CHECK(last_error_of(client).re_errno == EMSGSIZE);
    CHECK(rpcrdma_last_error() == make_error_code(errc::chunk_error).message());

    std::atomic<int> answered = 0;
    std::array<std::jthread, 3> threads;
    for (std::jthread& each : threads) {
        each = std::jthread{[&] {
            for (int left = 50; left > 0; --left) {
                answered += call_with_nothing(client.get(), PING_NULL) == RPC_SUCCESS ? 1 : 0;
            }
        }};
    }
    threads = {};
    CHECK(answered == 150);
}

TEST_CASE("handles that cannot be made say why, and a CLIENT outlives its server") {
    std::optional<rpcgen_server> server{std::in_place, "iwarp", nullptr};
    const std::string url = server->url;
    const c_client client = connect(url);
    CHECK(rpcrdma_svc_create(url.c_str(), nullptr) == nullptr);
    CHECK(std::string_view{rpcrdma_last_error()}.find("in use") != std::string_view::npos);
    REQUIRE(call_with_nothing(client.get(), PING_NULL) == RPC_SUCCESS);

    server.reset();
    CHECK(call_with_nothing(client.get(), PING_NULL, {0, 50'000}) == RPC_TIMEDOUT);
    CHECK(std::string_view{rpcrdma_last_error()}.find("timed out") == std::string_view::npos);
    CHECK(rpcrdma_clnt_create(url.c_str(), PING_PROGRAM, PING_V1, nullptr) == nullptr);
    CHECK(rpc_createerr.cf_error.re_errno == ECONNREFUSED);
    CHECK(rpcrdma_clnt_create("filer", PING_PROGRAM, PING_V1, nullptr) == nullptr);
    CHECK(rpc_createerr.cf_stat == RPC_UNKNOWNADDR);
}

TEST_CASE("rpcgen's routines code calls of the C++ face, and refuse every cut of their input") {
    using routed = xdr::by_routine<ping_blob, xdr_ping_blob, offsetof(ping_blob, data.data_val)>;
    sim_world place;
    test_server server{place};
    test_client client{place, server.bound};
    for (const std::uint32_t size : sizes) {
        const xdr::bytes data = on_heap(size);
        const auto got =
            client.call(procedure<routed, routed>{PING_ECHO}, blob_of(data), {.bound = reply_bound{12, {size}}});
        CHECK(holds(**got, data));
    }
    CHECK(client.counts().read_chunk_calls == 3);
    CHECK(client.counts().write_chunk_replies == 3);

    const xdr::bytes data = on_heap(5);
    const xdr::bytes whole = xdr::encode(routed{blob_of(data)})->flatten();
    CHECK(to_hex(whole.span()) == to_hex(xdr::encode(ping::blob{1, data, 2})->flatten().span()));
    for (std::size_t size = 0; size < whole.size(); ++size) {
        CHECK(xdr::decode<routed>(whole.first(size)).has_error());
    }
}

}  // namespace
}  // namespace rpcrdma::test
