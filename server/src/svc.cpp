/// libtirpc's SVCXPRT: a server whose loop svc_run() polls by its descriptor. Its handler only queues each call,
/// and libtirpc then takes them one by one.

#include "server/src/c_server.hpp"
#include "transport/c_api/tirpc.hpp"
#include "xdr/src/tirpc_stream.hpp"

#include <rpcrdma/svc.h>

#include <rpc/svc_mt.h>

#include <cstring>
#include <deque>

namespace rpcrdma::detail::c {
namespace {

/// After this many calls, libtirpc's other handles get their turn.
constexpr int max_calls_in_a_row = 32;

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

class tirpc_server {
public:
    tirpc_server(const char* url, const rpcrdma_options* options)
        : server_{std::array<rpcrdma_loop*, 1>{&loop_}, options} {
        if (options != nullptr) { bindings_ = options->bindings; }
        // The credits bound the queue.
        server_.core->serve_others([this](request call) { waiting_.push_back(std::move(call)); });
        const address bound = server_.listen(url);
        local_ = socket_address_of(bound);
        handle_.xp_fd = loop_.event_loop->descriptor();
        handle_.xp_port = bound.port;
        handle_.xp_ops = &operations;
        handle_.xp_ops2 = &more_operations;
        handle_.xp_netid = tirpc_netid_of(bound);
        handle_.xp_ltaddr = netbuf_of(local_);
        handle_.xp_p1 = this;
        handle_.xp_p3 = &extension_;
        ::xprt_register(&handle_);
    }
    tirpc_server(const tirpc_server&) = delete;
    tirpc_server& operator=(const tirpc_server&) = delete;
    ~tirpc_server() { ::xprt_unregister(&handle_); }

    [[nodiscard]] SVCXPRT* handle() noexcept { return &handle_; }

private:
    /// Runs a step for libtirpc, to which an exception is one more way to fail.
    template <auto Step, class... Arguments>
    static bool_t step(SVCXPRT* handle, Arguments... arguments) noexcept {
        bool done = false;
        guarded([&] { done = (of(handle).*Step)(arguments...); });
        return done ? TRUE : FALSE;
    }
    static tirpc_server& of(SVCXPRT* handle) noexcept { return *static_cast<tirpc_server*>(handle->xp_p1); }

    bool receive(rpc_msg* message) {
        if (waiting_.empty() || in_a_row_ == 0) { loop_.event_loop->run(0); }
        if (waiting_.empty()) { return false; }
        call_ = std::move(waiting_.front());
        waiting_.pop_front();
        note_caller();

        message->rm_xid = call_.xid();
        message->rm_direction = CALL;
        call_body& body = message->rm_call;
        body.cb_rpcvers = RPC_MSG_VERSION;
        body.cb_prog = call_.program();
        body.cb_vers = call_.version();
        body.cb_proc = call_.procedure();
        copy_out(call_.credential(), body.cb_cred);
        copy_out(call_.verifier(), body.cb_verf);
        return true;
    }

    void note_caller() {
        if (call_.peer().id() == caller_id_) { return; }
        const connection_info& info = call_.connection();
        local_ = socket_address_of(info.local);
        remote_ = socket_address_of(info.remote);
        handle_.xp_ltaddr = netbuf_of(local_);
        handle_.xp_rtaddr = netbuf_of(remote_);
        handle_.xp_addrlen = static_cast<int>(remote_.size());
        std::memcpy(&handle_.xp_raddr, remote_.data(), remote_.size());
        caller_id_ = call_.peer().id();
    }

    /// libtirpc calls this after each RPC, to learn whether more are waiting.
    xprt_stat status() noexcept {
        if (call_) {
            guarded([this] { loop_.event_loop->run_inside([this] { call_ = {}; }); });
        }
        if (!waiting_.empty()) {
            ++in_a_row_;
            if (in_a_row_ < max_calls_in_a_row) { return XPRT_MOREREQS; }
            loop_.event_loop->yield_to(keep_readable_);
        }
        in_a_row_ = 0;
        return XPRT_IDLE;
    }

    /// Returns null if the procedure has no binding, or if the body may be wrapped (RFC 8166, section 8.2.2.3).
    [[nodiscard]] const binding* binding_of_call() const {
        const auto found = bindings_.find({call_.program(), call_.version(), call_.procedure()});
        return found != bindings_.end() && call_.credential().flavor != auth_flavor::rpcsec_gss ? &found->second
                                                                                                : nullptr;
    }

    bool get_arguments(xdrproc_t routine, void* arguments) {
        // A routine never asks for the data of an empty item.
        xdr::message arrived = call_.arguments();
        const auto empty = std::ranges::remove_if(arrived.items, [](const auto& item) { return item.data.empty(); });
        arrived.items.erase(empty.begin(), empty.end());

        const binding* bound = binding_of_call();
        xdr::decoder in{arrived};
        tirpc_reader reader{in, bound != nullptr ? item_finder{arguments, bound->arguments} : item_finder{},
                            bound == nullptr};
        return SVCAUTH_UNWRAP(&extension_.xp_auth, reader.stream(), routine, static_cast<caddr_t>(arguments)) !=
                   FALSE &&
               !in.finish();
    }

    /// The reply leaves, or has been copied, before this returns. After a failure the call can still be answered.
    bool answer(rpc_msg* message) {
        if (!call_) { return false; }
        const accepted_reply& accepted = message->acpted_rply;
        if (message->rm_reply.rp_stat != MSG_ACCEPTED) {
            return send([&] { call_.deny(auth_status{message->rjcted_rply.rj_why}); });
        }
        const ::opaque_auth& verifier = accepted.ar_verf;
        call_.set_verifier(
            copy_of({static_cast<std::uint32_t>(verifier.oa_flavor), verifier.oa_base, verifier.oa_length}));
        if (accepted.ar_stat == PROG_MISMATCH) {
            return send([&] { call_.fail(version_range{accepted.ar_vers.low, accepted.ar_vers.high}); });
        }
        if (accepted.ar_stat != SUCCESS) {
            return send([&] { call_.fail(error_for(accepted.ar_stat)); });
        }

        const auto [results, routine] = accepted.ar_results;
        const binding* bound = binding_of_call();
        tirpc_writer writer{bound != nullptr ? item_finder{results, bound->results} : item_finder{}};
        return SVCAUTH_WRAP(&extension_.xp_auth, writer.stream(), routine, results) != FALSE &&
               send([&] { call_.reply(writer.finish()); });
    }

    bool send(const auto& answer_it) {
        loop_.event_loop->run_inside(answer_it);
        return true;
    }

    static const struct SVCXPRT::xp_ops operations;
    static const struct SVCXPRT::xp_ops2 more_operations;

    SVCXPRT handle_{};
    SVCXPRT_EXT extension_{};
    binding_table bindings_;
    socket_address local_;
    socket_address remote_;
    std::uint64_t caller_id_ = 0;
    int in_a_row_ = 0;
    own_loop loop_;
    /// Keeps the descriptor readable while calls wait.
    task keep_readable_{[] {}};
    std::deque<request> waiting_;
    request call_;
    rpcrdma_server server_;
};

const struct SVCXPRT::xp_ops tirpc_server::operations{
    .xp_recv = step<&tirpc_server::receive, rpc_msg*>,
    .xp_stat = [](SVCXPRT* handle) { return of(handle).status(); },
    .xp_getargs = step<&tirpc_server::get_arguments, xdrproc_t, void*>,
    .xp_reply = step<&tirpc_server::answer, rpc_msg*>,
    .xp_freeargs = [](SVCXPRT* /*handle*/, xdrproc_t routine, void* arguments) -> bool_t {
        ::xdr_free(routine, arguments);
        return TRUE;
    },
    .xp_destroy = [](SVCXPRT* handle) { delete &of(handle); }};

const struct SVCXPRT::xp_ops2 tirpc_server::more_operations{
    .xp_control = [](SVCXPRT* /*handle*/, u_int /*request*/, void* /*value*/) -> bool_t { return FALSE; }};

}  // namespace
}  // namespace rpcrdma::detail::c

SVCXPRT* rpcrdma_svc_create(const char* url, const rpcrdma_options* options) {
    using namespace rpcrdma::detail::c;
    SVCXPRT* made = nullptr;
    guarded([&] { made = (new tirpc_server{url, options})->handle(); });
    return made;
}
