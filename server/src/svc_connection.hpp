#pragma once

#include "server/src/svc_contexts.hpp"
#include "server/src/svc_engine.hpp"

#include <rpcrdma/ulb/binding.hpp>

#include <rpc/svc_mt.h>

namespace rpcrdma::detail::c {

/// The SVCXPRT of one connection, which dispatchers get. Under RPCSEC_GSS they get a copy: see svc_contexts.
///
/// libtirpc finds a handle by its descriptor, so each has a socket of its own. That is never connected or polled.
class svc_connection {
public:
    static const struct SVCXPRT::xp_ops operations;
    /// The server's handle has these too.
    static const struct SVCXPRT::xp_ops2 controls;

    /// Throws a `shortage`. `xp_p2` is the engine, as in the server's handle.
    svc_connection(svc_engine& engine, svc_contexts& contexts, peer client, const SVCXPRT& server);
    svc_connection(const svc_connection&) = delete;
    svc_connection& operator=(const svc_connection&) = delete;
    ~svc_connection();

    [[nodiscard]] SVCXPRT* handle() noexcept { return &handle_; }
    /// Has libtirpc authenticate the call and run its dispatcher.
    void dispatch(request call);

private:
    template <auto Step, class... Arguments>
    static bool_t step(SVCXPRT* handle, Arguments... arguments) noexcept;
    static svc_connection& of(SVCXPRT* handle) noexcept { return *static_cast<svc_connection*>(handle->xp_p1); }

    void open_socket();
    void register_unpolled(SVCXPRT& served) const;
    void serve(request call, std::shared_ptr<svc_context> context) noexcept;
    void destroy_context(rpc_msg* message);
    void follow_context(xdr::buffer& results);
    [[nodiscard]] SVCAUTH* auth() noexcept { return &(context_ ? context_->extension : extension_).xp_auth; }
    bool receive(rpc_msg* message);
    bool get_arguments(xdrproc_t routine, void* arguments);
    bool answer(rpc_msg* message);
    bool send_results(xdrproc_t routine, caddr_t results);
    bool close();
    [[nodiscard]] const binding* user_binding() const;
    [[nodiscard]] std::optional<ulb::binding> nfs_binding() const noexcept;
    [[nodiscard]] bool binds_some_argument() const;

    svc_engine& engine_;
    svc_contexts& contexts_;
    peer client_;
    socket_address local_;
    socket_address remote_;
    SVCXPRT handle_{};
    SVCXPRT_EXT extension_{};
    request call_;
    /// That of the call, if it has one.
    std::shared_ptr<svc_context> context_;
    /// The context whose handle libtirpc has for our descriptor, or null for our own.
    std::shared_ptr<svc_context> registered_;
    bool is_received_ = false;
    bool is_destroyed_ = false;
};

}  // namespace rpcrdma::detail::c
