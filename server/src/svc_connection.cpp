#include "server/src/svc_connection.hpp"

#include "transport/gss/verification.hpp"
#include "transport/support/log.hpp"
#include "xdr/src/tirpc_stream.hpp"

#include <poll.h>
#include <rpc/rpc_com.h>
#include <unistd.h>

#include <cstring>

namespace rpcrdma::detail::c {
namespace {

/// libtirpc has room for `max_auth_bytes` at `to.oa_base`.
void copy_out(const rpcrdma::opaque_auth& from, ::opaque_auth& to) noexcept {
    to.oa_flavor = static_cast<enum_t>(from.flavor);
    to.oa_length = static_cast<u_int>(from.body.size());
    std::ranges::copy(from.body, reinterpret_cast<std::byte*>(to.oa_base));
}

std::error_code error_for(accept_stat status) noexcept {
    switch (status) {
    case PROG_UNAVAIL: return errc::program_unavailable;
    case PROC_UNAVAIL: return errc::procedure_unavailable;
    case GARBAGE_ARGS: return errc::garbage_arguments;
    default: return errc::system_error;
    }
}

/// Sets rpcrdma_last_error(), for a step that fails.
bool refuse(std::error_code cause, std::string_view about = {}) noexcept {
    report(cause, about);
    return false;
}

}  // namespace

/// Runs a step for libtirpc, to which an exception is one more way to fail.
template <auto Step, class... Arguments>
bool_t svc_connection::step(SVCXPRT* handle, Arguments... arguments) noexcept {
    bool done = false;
    guarded([&] { done = (of(handle).*Step)(arguments...); });
    return done ? TRUE : FALSE;
}

const struct SVCXPRT::xp_ops svc_connection::operations{
    .xp_recv = step<&svc_connection::receive, rpc_msg*>,
    .xp_stat = [](SVCXPRT* /*handle*/) { return XPRT_IDLE; },
    .xp_getargs = step<&svc_connection::get_arguments, xdrproc_t, void*>,
    .xp_reply = step<&svc_connection::answer, rpc_msg*>,
    .xp_freeargs = [](SVCXPRT* /*handle*/, xdrproc_t routine, void* arguments) -> bool_t {
        ::xdr_free(routine, arguments);
        return TRUE;
    },
    .xp_destroy = [](SVCXPRT* handle) { step<&svc_connection::close>(handle); }};

const struct SVCXPRT::xp_ops2 svc_connection::controls{
    .xp_control = [](SVCXPRT* /*handle*/, u_int /*request*/, void* /*value*/) -> bool_t { return FALSE; }};

svc_connection::svc_connection(svc_engine& engine, svc_contexts& contexts, peer client, const SVCXPRT& server)
    : engine_{engine},
      contexts_{contexts},
      client_{std::move(client)},
      local_{socket_address_of(client_.connection().local)},
      remote_{socket_address_of(client_.connection().remote)} {
    handle_.xp_port = server.xp_port;
    handle_.xp_ops = &operations;
    handle_.xp_ops2 = &controls;
    handle_.xp_netid = server.xp_netid;
    handle_.xp_ltaddr = netbuf_of(local_);
    handle_.xp_rtaddr = netbuf_of(remote_);
    handle_.xp_addrlen = static_cast<int>(remote_.size());
    std::memcpy(&handle_.xp_raddr, remote_.data(), remote_.size());
    handle_.xp_p1 = this;
    handle_.xp_p2 = &engine;
    handle_.xp_p3 = &extension_;
    open_socket();
    register_unpolled(handle_);
}

svc_connection::~svc_connection() {
    SVCXPRT& known = registered_ ? registered_->handle : handle_;
    const int lent_to = std::exchange(known.xp_fd, handle_.xp_fd);
    ::xprt_unregister(&known);
    known.xp_fd = lent_to;
    ::close(handle_.xp_fd);
}

void svc_connection::open_socket() {
    handle_.xp_fd = ::socket(local_.family(), SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (handle_.xp_fd < 0) { throw_shortage(errno); }
    if (handle_.xp_fd >= ::_rpc_dtablesize()) {
        ::close(handle_.xp_fd);
        throw shortage{errc::descriptors_exhausted};
    }
}

/// Keeps the socket out of the lists that programs poll. Those may not even grow, since svc_getreq_poll() reads
/// `svc_max_pollfd` entries of whatever array it is given.
void svc_connection::register_unpolled(SVCXPRT& served) const {
    const int polled_before = svc_max_pollfd;
    ::xprt_register(&served);
    for (pollfd& each : std::span{svc_pollfd, static_cast<std::size_t>(svc_max_pollfd)}) {
        if (each.fd == handle_.xp_fd) { each.fd = -1; }
    }
    svc_max_pollfd = polled_before;
    if (handle_.xp_fd < FD_SETSIZE) { FD_CLR(handle_.xp_fd, &svc_fdset); }
}

void svc_connection::dispatch(request call) {
    if (is_destroyed_) { return call.drop(); }
    if (call.credential().flavor != auth_flavor::rpcsec_gss) { return serve(std::move(call), nullptr); }
    const std::optional<gss::credential> claimed = gss::claim_of(call);
    if (!claimed) { return; }
    // libtirpc verifies neither of these. The first would end a context, and the second would wrap its window round,
    // and so let old calls in again. Kerberos needs no second round.
    if (claimed->procedure == gss::control::continue_init) { return call.deny(auth_status::rejected_credential); }
    const bool is_new = claimed->procedure == gss::control::init;
    if (!is_new && claimed->sequence >= gss::max_sequence) { return call.deny(auth_status::gss_context_problem); }
    const std::shared_ptr<svc_context> context =
        is_new ? std::make_shared<svc_context>() : contexts_.find(client_.connection().remote.host, claimed->handle);
    if (!context) { return call.deny(auth_status::gss_credential_problem); }
    // A dispatcher that runs libtirpc's loop would have its own reply signed for this call.
    if (context->is_serving) { return call.fail(errc::system_error); }
    context->handle = handle_;
    context->handle.xp_p3 = &context->extension;
    context->extension.flags = extension_.flags;
    context->is_serving = true;
    serve(std::move(call), context);
    context->is_serving = false;
}

void svc_connection::serve(request call, std::shared_ptr<svc_context> context) noexcept {
    if (registered_ != context) {
        register_unpolled(context ? context->handle : handle_);
        registered_ = context;
    }
    // A dispatcher may run libtirpc's loop itself.
    request outer = std::exchange(call_, std::move(call));
    std::swap(context_, context);
    is_received_ = false;
    ::svc_getreq_common(handle_.xp_fd);
    context_ = std::move(context);
    call_ = std::move(outer);
}

/// Learns, from a call that libtirpc has accepted, that a context has ended, or has been made and needs a name.
void svc_connection::follow_context(xdr::buffer& results) {
    const std::string& host = client_.connection().remote.host;
    const gss::credential claimed = gss::decode_credential(call_.credential()).value();
    if (claimed.procedure == gss::control::destroy) { contexts_.erase(host, claimed.handle); }
    if (claimed.procedure != gss::control::init) { return; }
    gss::init_results made = xdr::decode<gss::init_results>(results.flatten()).value();
    made.handle = contexts_.add(host, context_);
    results = xdr::encode(made).value();
}

bool svc_connection::receive(rpc_msg* message) {
    if (!call_ || std::exchange(is_received_, true)) { return false; }
    message->rm_xid = call_.xid();
    message->rm_direction = CALL;
    call_body& body = message->rm_call;
    body.cb_rpcvers = RPC_MSG_VERSION;
    body.cb_prog = call_.program();
    body.cb_vers = call_.version();
    body.cb_proc = call_.procedure();
    copy_out(call_.credential(), body.cb_cred);
    copy_out(call_.verifier(), body.cb_verf);
    if (!context_ || gss::decode_credential(call_.credential()).value().procedure != gss::control::destroy) {
        return true;
    }
    destroy_context(message);
    return false;
}

/// libtirpc would pass this call on with its context gone, and a dispatcher that asked for the caller would crash.
void svc_connection::destroy_context(rpc_msg* message) {
    alignas(std::max_align_t) std::array<char, max_auth_bytes> decoded_credential{};
    svc_req call{};
    call.rq_clntcred = decoded_credential.data();
    call.rq_xprt = &context_->handle;
    if (const auth_stat refusal = ::_authenticate(&call, message); refusal != AUTH_OK) {
        return ::svcerr_auth(call.rq_xprt, refusal);
    }
    ::svc_sendreply(call.rq_xprt, reinterpret_cast<xdrproc_t>(reinterpret_cast<void (*)()>(&::xdr_void)), nullptr);
}

/// Returns null if the procedure has none, or if the body is wrapped (RFC 8166, section 8.2.2.3).
const binding* svc_connection::user_binding() const {
    const binding_table& all = engine_.options().bindings;
    const auto found = all.find({call_.program(), call_.version(), call_.procedure()});
    return found != all.end() && !ulb::is_wrapped(call_.credential()) ? &found->second : nullptr;
}

std::optional<ulb::binding> svc_connection::nfs_binding() const noexcept {
    if (ulb::is_wrapped(call_.credential())) { return ulb::binding{}; }
    return ulb::nfs_binding(call_.program(), call_.version(), call_.procedure());
}

bool svc_connection::binds_some_argument() const {
    return std::ranges::any_of(engine_.options().bindings, [this](const auto& each) {
        return each.first[0] == call_.program() && each.first[1] == call_.version() && !each.second.arguments.empty();
    });
}

bool svc_connection::get_arguments(xdrproc_t routine, void* arguments) {
    if (!call_) { return refuse(std::make_error_code(std::errc::invalid_argument), "no call awaits its answer"); }
    xdr::message arrived = call_.arguments();
    const binding* const bound = user_binding();
    bool takes_any_chunk = false;
    if (bound == nullptr && !arrived.items.empty()) {
        const std::optional<ulb::binding> rules = nfs_binding();
        takes_any_chunk = rules ? !ulb::check_chunks(arrived, *rules)
                                : !ulb::is_wrapped(call_.credential()) && !binds_some_argument();
        if (!takes_any_chunk) { return refuse(xdr::errc::chunk_not_eligible); }
    }
    // A routine never asks for the data of an empty item.
    const auto empty = std::ranges::remove_if(arrived.items, [](const auto& item) { return item.size() == 0; });
    arrived.items.erase(empty.begin(), empty.end());

    xdr::decoder in{arrived};
    tirpc_reader reader{in, bound != nullptr ? item_finder{arguments, bound->arguments} : item_finder{},
                        takes_any_chunk};
    if (SVCAUTH_UNWRAP(auth(), reader.stream(), routine, static_cast<caddr_t>(arguments)) == FALSE) {
        in.fail(xdr::errc::bad_value);
    }
    const std::error_code error = in.finish();
    return !error || refuse(error, "the arguments");
}

bool svc_connection::answer(rpc_msg* message) {
    if (!call_) { return refuse(std::make_error_code(std::errc::invalid_argument), "no call awaits its answer"); }
    if (engine_.thread().is_inherited()) {
        return refuse(std::make_error_code(std::errc::operation_not_permitted),
                      "a dispatcher's child cannot answer its call");
    }
    const accepted_reply& accepted = message->acpted_rply;
    bool is_sent = true;
    if (message->rm_reply.rp_stat != MSG_ACCEPTED) {
        call_.deny(auth_status{message->rjcted_rply.rj_why});
    } else {
        // A reply through the listener's handle would have that one's.
        const ::opaque_auth& verifier = context_ ? context_->handle.xp_verf : accepted.ar_verf;
        call_.set_verifier(
            copy_of({static_cast<std::uint32_t>(verifier.oa_flavor), verifier.oa_base, verifier.oa_length}));
        if (accepted.ar_stat == SUCCESS) {
            is_sent = send_results(accepted.ar_results.proc, accepted.ar_results.where);
        } else if (accepted.ar_stat == PROG_MISMATCH) {
            call_.fail(version_range{accepted.ar_vers.low, accepted.ar_vers.high});
        } else {
            call_.fail(error_for(accepted.ar_stat));
        }
    }
    // On libtirpc's own handles a reply has left by now, and a program may end at once. With more calls to run, the
    // two threads work side by side instead.
    if (!engine_.has_events()) { engine_.thread().flush(); }
    return is_sent;
}

/// Results that do not encode leave the call to be answered otherwise.
bool svc_connection::send_results(xdrproc_t routine, caddr_t results) {
    const binding* const bound = user_binding();
    const xdr::pool memory = call_.memory();
    tirpc_writer writer{bound != nullptr ? item_finder{results, bound->results} : item_finder{}, &memory};
    if (SVCAUTH_WRAP(auth(), writer.stream(), routine, results) == FALSE) {
        return refuse(xdr::errc::bad_value, "the results");
    }
    xdr::buffer encoded = writer.finish();
    if (context_) { follow_context(encoded); }
    if (const auto rules = nfs_binding(); rules && encoded.items().empty()) {
        if (auto marked = ulb::mark(encoded.flatten(), *rules, call_.write_chunks())) { encoded = std::move(*marked); }
    }

    const incoming_call& arrived = request_access::peek(call_);
    const call_target target = arrived.header.target;
    std::error_code error = mailbox::of(arrived).is_closed() ? errc::connection_lost : std::error_code{};
    call_.reply_with([&](xdr::encoder& out) {
        out.put(encoded);
        if (!error) { error = out.error(); }
        if (!error && !arrived.has_room_for(out.finish())) { error = errc::reply_too_large; }
    });
    if (!error) { return true; }
    return refuse(error, fmt::format("procedure {} of program {}", target.procedure, target.program));
}

/// The handle stays until the server hears that the connection has closed, since libtirpc goes on using it.
bool svc_connection::close() {
    is_destroyed_ = true;
    if (engine_.thread().is_inherited()) { return true; }
    if (call_) { call_.drop(); }
    engine_.thread().flush();
    client_.close();
    return true;
}

}  // namespace rpcrdma::detail::c
