#pragma once

#include "server/src/svc_engine.hpp"

#include <rpcrdma/ulb/binding.hpp>

#include <rpc/svc_mt.h>

namespace rpcrdma::detail::c {

/// The SVCXPRT of one connection, which dispatchers get. libtirpc keeps a caller's authentication in it.
///
/// libtirpc finds a handle by its descriptor, so each has a socket of its own. That is never connected or polled.
class svc_connection {
public:
    static const struct SVCXPRT::xp_ops operations;
    /// The server's handle has these too.
    static const struct SVCXPRT::xp_ops2 controls;

    /// Throws a `shortage`. `xp_p2` is the engine, as in the server's handle.
    svc_connection(svc_engine& engine, peer client, const SVCXPRT& server);
    svc_connection(const svc_connection&) = delete;
    svc_connection& operator=(const svc_connection&) = delete;
    ~svc_connection();

    [[nodiscard]] SVCXPRT* handle() noexcept { return &handle_; }
    /// Has libtirpc authenticate the call and run its dispatcher.
    void dispatch(request call) noexcept;

private:
    template <auto Step, class... Arguments>
    static bool_t step(SVCXPRT* handle, Arguments... arguments) noexcept;
    static svc_connection& of(SVCXPRT* handle) noexcept { return *static_cast<svc_connection*>(handle->xp_p1); }

    void register_unpolled();
    bool receive(rpc_msg* message);
    bool get_arguments(xdrproc_t routine, void* arguments);
    bool answer(rpc_msg* message);
    bool send_results(xdrproc_t routine, caddr_t results);
    bool close();
    [[nodiscard]] const binding* user_binding() const;
    [[nodiscard]] std::optional<ulb::binding> nfs_binding() const noexcept;
    [[nodiscard]] bool binds_some_argument() const;

    svc_engine& engine_;
    peer client_;
    socket_address local_;
    socket_address remote_;
    SVCXPRT handle_{};
    SVCXPRT_EXT extension_{};
    request call_;
    bool is_received_ = false;
    bool is_destroyed_ = false;
};

}  // namespace rpcrdma::detail::c
