/// Frozen: the clients and servers of release 1.

#include "expect.h"

#include <rpcrdma/backchannel.hpp>
#include <rpcrdma/client.hpp>
#include <rpcrdma/devices.hpp>
#include <rpcrdma/rpcbind.hpp>
#include <rpcrdma/server.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>

void use_nfs3();
void use_xdr();

namespace {

using namespace rpcrdma;
using namespace std::chrono_literals;
namespace asio = boost::asio;
using asio::use_awaitable;

constexpr bool counts_from(int number, std::initializer_list<errc> values) {
    return std::ranges::all_of(values, [&](errc each) { return static_cast<int>(each) == number++; });
}

namespace errors {
using enum errc;
static_assert(counts_from(1, {bad_address, bad_scheme, bad_port, bad_threshold, bad_credits, bad_limit}));
static_assert(counts_from(20, {host_not_found,
                               no_device,
                               no_device_for_address,
                               no_route,
                               address_in_use,
                               address_not_local,
                               port_needs_privilege,
                               connection_refused,
                               connection_rejected,
                               connect_timed_out,
                               not_iwarp,
                               handshake_timed_out,
                               handshake_failed,
                               device_too_small,
                               windows_unsupported,
                               rpcbind_unreachable,
                               rpcbind_refused,
                               not_registered,
                               no_reserved_port,
                               verbs_left_out}));
static_assert(counts_from(50, {memlock_exhausted, pin_budget_exhausted, registration_failed, out_of_memory,
                               backlog_full, xid_in_use, call_too_large, too_many_segments, credentials_too_large,
                               timed_out_unsent, closed_unsent, callback_too_large, not_a_client}));
static_assert(counts_from(80, {wrong_transport_version, wrong_rpc_version, auth_error, program_unavailable,
                               version_unavailable, procedure_unavailable, garbage_arguments}));
static_assert(counts_from(100,
                          {timed_out, connection_lost, closed, chunk_error, system_error, bad_reply, bad_results}));
static_assert(counts_from(130, {peer_closed, peer_overran_credits, peer_invalidated_wrong_key, chunks_abandoned,
                                window_abandoned, request_dropped, device_removed, record_too_large, not_admitted,
                                peer_stalled, peer_silent, replies_cut}));
}  // namespace errors

static_assert(default_rdma_port == 20049 && default_tcp_port == 2049 && max_auth_bytes == 400);
static_assert(min_inline_threshold == 1024 && max_inline_threshold >= 256 * 1024 && max_credits >= 16384);
static_assert(max_client_connections >= 256 && max_eligible_results >= 4);
static_assert(log_level::debug < log_level::info && log_level::warning < log_level::error);
static_assert(registration::per_call != registration::windows && transport::rdma != transport::verbs);
static_assert(auth_flavor::none == auth_flavor{0} && auth_flavor::rpcsec_gss == auth_flavor{6});
static_assert(std::array{auth_status::ok, auth_status::bad_credential, auth_status::rejected_credential,
                         auth_status::bad_verifier, auth_status::rejected_verifier, auth_status::too_weak,
                         auth_status::failed}
                  .back() == auth_status{7});
static_assert(std::is_same_v<client::executor_type, asio::any_io_executor>);
static_assert(std::is_same_v<server::executor_type, backchannel::executor_type>);

constexpr std::uint32_t program = 0x20000001;
constexpr std::uint32_t size = 100'001;
constexpr procedure<xdr::eligible<>, xdr::eligible<>> echo{
    .number = 1,
    .max_reply_bytes = 4,
    .bound = [](const xdr::eligible<>&) { return reply_bound{.other_bytes = 4, .eligible_bytes = {size}}; },
    .idempotent = true};
constexpr procedure<xdr::none, std::uint32_t> number{0};
enum : std::uint32_t { refused = 2, too_old, denied, dropped, calls_back };

int events = 0;
std::optional<peer> kept;

const auth_sys someone{.stamp = 1, .machine_name = "here", .uid = 2, .gid = 3, .groups = {4}};

connection_options chosen_connection() {
    return {.credits = 32,
            .inline_send_bytes = 2048,
            .inline_receive_bytes = 2048,
            .max_inline_data = 0,
            .max_message_bytes = 4 << 20,
            .max_pool_bytes = 64 << 20,
            .max_pinned_bytes = 64 << 20,
            .remote_invalidation = false,
            .strategy = registration::automatic,
            .crc = true,
            .busy_poll = 10us,
            .connect_timeout = 60s,
            .log = log_sink{[](log_level, std::string_view line) { EXPECT(!line.empty()); }},
            .reverse_credits = 2,
            .stall_timeout = 60s,
            .receive_batch = 4};
}

void serve_echo(request call) {
    EXPECT(call && call.xid() == 77 && call.program() == program && call.version() == 1);
    EXPECT(decode_auth_sys(call.credential()).value() == someone && call.verifier().flavor == auth_flavor::sys);
    EXPECT(call.connection().local.scheme == transport::iwarp && call.arguments().items.size() == 1);
    EXPECT(call.write_chunks() == 1 && call.write_chunk_bytes(0) >= size && call.max_results_bytes() >= 4);
    call.set_verifier(opaque_auth{.flavor = auth_flavor{8}, .body = xdr::bytes::copy_of("back")});
    call.reply(call.decode<xdr::eligible<>>().value());
    EXPECT(!call);
}

asio::awaitable<void> call_back(request call) {
    kept = call.peer();
    EXPECT(*kept == call.peer() && kept->id() != 0 && kept->connection().reverse_credits == 2);
    EXPECT(kept->max_call_bytes() > 1024 && kept->max_reply_bytes() > 1024);
    kept->on_close([] { ++events; });
    kept->call(8, 1, number, {}, {},
               [](std::error_code error, reply<std::uint32_t> got) { EXPECT(!error && *got == 8); });
    const backchannel back{co_await asio::this_coro::executor, *kept, 9, 1};
    EXPECT(back.get_executor());
    const auto first = co_await back.async_call(number, {}, use_awaitable);
    const auto second = co_await back.async_call(number, {}, call_options{}, use_awaitable);
    call.reply(*first + *second);
}

void tell_program(request call) {
    call.reply_with([which = call.program()](xdr::encoder& out) { out.put(which); });
}

void rethrow(const std::exception_ptr& failure) {
    if (failure) { std::rethrow_exception(failure); }
}

void serve(const asio::any_io_executor& home, request call) {
    switch (call.procedure()) {
    case echo.number: return serve_echo(std::move(call));
    case refused: return call.fail(errc::garbage_arguments);
    case too_old: return call.fail(version_range{.low = 2, .high = 3});
    case denied: return call.deny(auth_status::too_weak);
    case dropped: return call.drop();
    case calls_back: return asio::co_spawn(home, call_back(std::move(call)), rethrow);
    default: return call.reply();
    }
}

server make_server(const asio::any_io_executor& home) {
    const chunk_placer place = [](const chunk_arrival& chunk) {
        EXPECT(chunk.program == program && chunk.version == 1 && chunk.procedure == 1 && chunk.arguments.size() == 4);
        return xdr::bytes::allocate(chunk.size);
    };
    const server_options options{.connection = chosen_connection(),
                                 .max_connections = 10,
                                 .max_fetch_bytes = 1 << 20,
                                 .max_fetched_bytes = 8 << 20,
                                 .place_chunk = place,
                                 .reply_cache =
                                     reply_cache_options{.max_replies = 10, .max_bytes = 1 << 20, .lifetime = 600s},
                                 .admit = [](const connection_info& info) { return info.remote.host == "127.0.0.1"; }};
    server made{home};
    made = server{std::vector{home}, options};
    made.serve(program, 1, request_handler{std::bind_front(serve, home)},
               service_options{.cached_procedures = {refused}});
    made.serve_others(tell_program);
    EXPECT(made.get_executor() == home && made.try_listen({transport::tcp, "127.0.0.1", 0}).has_value());
    return made;
}

client make_client(const asio::any_io_executor& home, const address& bound) {
    const client_options options{.connection = chosen_connection(),
                                 .call_timeout = 60s,
                                 .credential = make_credential(someone).value(),
                                 .max_calls = 100,
                                 .write_pad = true,
                                 .all_chunk_forms = false,
                                 .connections = 1,
                                 .max_sends = 2,
                                 .min_reconnect_delay = 1ms,
                                 .max_reconnect_delay = 10ms,
                                 .keep_alive = 0s,
                                 .reserved_port = false,
                                 .on_disconnect = [](std::error_code) { ++events; }};
    client made{home, to_string(bound), program, 1};
    made = client{home, bound, program, 1};
    made = client{home, std::vector{bound}, program, 1, options};
    made.serve(8, 1, tell_program);
    made.serve_others(tell_program);
    EXPECT(made.get_executor() == home);
    return made;
}

void check_connection(const connection_info& info, const address& bound) {
    EXPECT(info.remote == bound && info.local.port != 0 && info.device == "tcp" && info.credits == 32);
    EXPECT(info.inline_send_bytes == 2048 && info.inline_receive_bytes == 2048 && info.max_inline_data == 0);
    EXPECT(info.crc && !info.remote_invalidation && std::is_same_v<decltype(info.windows), bool>);
}

void check_statistics(const snapshot& seen) {
    const connection_snapshot& only = seen.connections.at(0);
    EXPECT(only.id != 0 && only.info.crc && only.counts.read_chunk_calls == 1 && seen.pinned_bytes <= 64 << 20);
    counters sum{.connections = 1,
                 .reconnects = 1,
                 .calls = 1,
                 .inline_calls = 1,
                 .read_chunk_calls = 1,
                 .long_calls = 1,
                 .inline_replies = 1,
                 .write_chunk_replies = 1,
                 .long_replies = 1,
                 .bad_messages = 1,
                 .read_chunk_bytes = 1,
                 .write_chunk_bytes = 1,
                 .reply_chunk_bytes = 1,
                 .written_bytes = 1,
                 .copied_bytes = 1,
                 .registrations = 1,
                 .remote_invalidations = 1,
                 .local_invalidations = 1,
                 .credit_waits = 1,
                 .slot_waits = 1,
                 .send_context_waits = 1,
                 .memory_waits = 1,
                 .send_posts = 1,
                 .receive_posts = 1,
                 .signaled_requests = 1,
                 .inline_data_sends = 1};
    sum += seen.total;
    EXPECT(to_json(sum).find(R"("read_chunk_calls":2)") != std::string::npos);
    const std::string json = to_json(seen);
    for (const std::string key : {"total", "pinned_bytes", "connections", "id", "info", "counts", "local", "remote",
                                  "device", "inline_send_bytes", "inline_receive_bytes", "credits", "max_inline_data",
                                  "windows", "remote_invalidation", "crc", "reverse_credits"}) {
        EXPECT(json.find('"' + key + "\":") != std::string::npos);
    }
    EXPECT(to_prometheus(seen).find("\nrpcrdma_read_chunk_calls_total 1\n") != std::string::npos);
}

asio::awaitable<void> call_with_chunks(client& caller) {
    const xdr::eligible<> sent = xdr::bytes::copy_of(std::string(size, 'x'));
    const xdr::bytes into = xdr::bytes::allocate(size);
    const opaque_auth credential = make_credential(someone).value();
    const call_options options{.timeout = 60s,
                               .into = {&into, 1},
                               .bound = reply_bound{4, {size}},
                               .placement = true,
                               .xid = 77,
                               .program = program,
                               .version = 1,
                               .credential = &credential,
                               .verifier = &credential,
                               .resend = false};
    const reply<xdr::eligible<>> got = co_await caller.async_call(echo, sent, options, use_awaitable);
    const reply_header& header = got.header();
    EXPECT(*got == sent && got->data() == into.data() && header.xid == 77 && header.verifier.body.text() == "back");
}

asio::awaitable<void> fail_to_call(client& caller) {
    boost::system::error_code error;
    auto token = asio::redirect_error(use_awaitable, error);
    const xdr::buffer nothing;
    reply<xdr::message> got = co_await caller.async_call(raw_procedure{refused}, nothing, token);
    EXPECT(error == make_error_code(errc::garbage_arguments) && !may_have_run(error) && got->stream.empty());
    got = co_await caller.async_call(raw_procedure{too_old}, nothing, token);
    EXPECT(got.header().versions == version_range{2, 3});
    got = co_await caller.async_call(raw_procedure{denied}, nothing, token);
    EXPECT(got.header().auth == auth_status::too_weak);
    got = co_await caller.async_call(raw_procedure{dropped}, nothing, token);
    EXPECT(std::error_code{error}.category() == error_category() && may_have_run(error) && caller.last_failure());
}

asio::awaitable<void> use_client_and_server() {
    const asio::any_io_executor home = co_await asio::this_coro::executor;
    server callee = make_server(home);
    const address bound = callee.listen("iwarp://127.0.0.1:0").front();
    client caller = make_client(home, bound);
    co_await caller.async_connect(use_awaitable);
    check_connection(caller.connection().value(), bound);

    co_await call_with_chunks(caller);
    const auto sum = co_await caller.async_call(procedure<xdr::none, std::uint32_t>{calls_back}, {}, use_awaitable);
    EXPECT(*sum == 18 && caller.granted_credits() == 32);
    check_statistics(caller.statistics());
    check_statistics(co_await callee.async_statistics(use_awaitable));
    co_await fail_to_call(caller);

    kept->close();
    co_await caller.async_shutdown(use_awaitable);
    co_await callee.async_shutdown(60s, use_awaitable);
    caller.close();
    callee.close();
}

void use_addresses_and_devices() {
    const result<address> parsed = parse_address("tcp://[::1]");
    EXPECT(parsed.value() == address{.scheme = transport::tcp, .host = "::1", .port = 2049});
    EXPECT(parse_transport(to_string(transport::iwarp)) == transport::iwarp);

    static_assert(requires(device_info each) {
        device_info{.name = each.name,
                    .error = each.error,
                    .protocol = each.protocol,
                    .software = each.software,
                    .active = each.active,
                    .windows = each.windows,
                    .sends_invalidation = each.sends_invalidation,
                    .shares_registrations = each.shares_registrations};
    });
    const result<std::vector<device_info>> devices = list_devices();
    EXPECT(devices.has_value() || devices.error() == errc::verbs_left_out);
}

}  // namespace

/// Linked but not run, because it would change this host's rpcbind. The lab runs the like.
bool use_rpcbind(const address& bound) {
    rpcbind_registration entries;
    const std::error_code error = entries.add(program, 1, bound);
    return !error && rpcbind_look_up(bound, program, 1, 1s).value() == rpcbind_look_up(bound, program, 1).value();
}

int main() try {
    use_xdr();
    use_nfs3();
    use_addresses_and_devices();
    asio::io_context io;
    asio::co_spawn(io, use_client_and_server(), rethrow);
    io.run();
    EXPECT(events == 2);
} catch (const std::exception& failure) {
    fprintf(stderr, "%s\n", failure.what());
    return 1;
}
