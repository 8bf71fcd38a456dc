/// libtirpc's SVCXPRT for a server. When svc_run() asks it for a call, it passes the waiting calls to the handles of
/// their connections, and has libtirpc serve those.

#include "server/src/svc_connection.hpp"
#include "transport/support/guard.hpp"
#include "transport/support/log.hpp"

#include <rpcrdma/svc.h>

#include <cstring>
#include <thread>
#include <unordered_map>

namespace rpcrdma::detail::c {
namespace {

/// After this many calls, libtirpc's other handles get their turn.
constexpr int max_calls_in_a_row = 32;
/// The descriptor stays readable while the thread cannot start, and svc_run() must not spin on it.
constexpr std::chrono::milliseconds pause_after_shortage{100};

class tirpc_server {
public:
    static const struct SVCXPRT::xp_ops operations;

    /// The server owns itself until svc_destroy().
    static SVCXPRT* create(const rpcrdma_options* options, const auto& listen) noexcept {
        SVCXPRT* handle = nullptr;
        guarded([&] {
            auto made = std::make_shared<tirpc_server>(options);
            made->open(listen(made->engine_.server()));
            handle = &made->handle_;
            made->self_ = made;
        });
        return handle;
    }

    explicit tirpc_server(const rpcrdma_options* options) : engine_{options}, contexts_{engine_.options()} {}

private:
    static tirpc_server& of(SVCXPRT* handle) noexcept { return *static_cast<tirpc_server*>(handle->xp_p1); }

    void open(const address& bound) {
        local_ = socket_address_of(bound);
        handle_.xp_fd = engine_.descriptor();
        handle_.xp_port = bound.port;
        handle_.xp_ops = &operations;
        handle_.xp_ops2 = &svc_connection::controls;
        handle_.xp_netid = tirpc_netid_of(bound);
        handle_.xp_ltaddr = netbuf_of(local_);
        handle_.xp_p1 = this;
        handle_.xp_p2 = &engine_;
        handle_.xp_p3 = &extension_;
        ::xprt_register(&handle_);
    }

    /// A dispatcher may call this, and the server then lasts until serve() returns.
    void destroy() noexcept {
        ::xprt_unregister(&handle_);
        self_.reset();
    }

    void serve() noexcept {
        const std::shared_ptr<tirpc_server> alive = self_;
        const bool had_exited = svc_pollfd == nullptr;
        try {
            for (int left = max_calls_in_a_row; left > 0 && self_; --left) {
                std::optional<svc_engine::event> next = engine_.take();
                if (!next) { break; }
                if (request* const call = std::get_if<request>(&*next)) {
                    dispatch(std::move(*call));
                } else {
                    connections_.erase(std::get<std::uint64_t>(*next));
                }
                // That is how svc_exit() ends svc_run(), and another connection's handle would undo it.
                if (svc_pollfd == nullptr && !had_exited) { break; }
            }
            trouble_ = {};
        } catch (...) {
            if (std::exchange(trouble_, caught_error()) != caught_error()) {
                log(engine_.options().log, log_level::error, "cannot serve: {}", trouble_);
            }
            if (!engine_.thread().is_running()) { std::this_thread::sleep_for(pause_after_shortage); }
        }
    }

    /// After an exception the call gets SYSTEM_ERR.
    void dispatch(request call) {
        const std::shared_ptr<svc_connection> connection = connection_of(call.peer());
        SVCXPRT* const outer = std::exchange(current_, connection->handle());
        show_caller();
        const std::error_code error = catching([&] {
            connection->dispatch(std::move(call));
            return std::error_code{};
        });
        current_ = outer;
        show_caller();
        if (error) { throw std::system_error{error}; }
    }

    std::shared_ptr<svc_connection> connection_of(const peer& client) {
        if (const auto found = connections_.find(client.id()); found != connections_.end()) { return found->second; }
        const auto made = std::make_shared<svc_connection>(engine_, contexts_, client, handle_);
        engine_.follow(client);
        return connections_[client.id()] = made;
    }

    /// During a call, the server's handle stands for the caller's too.
    void show_caller() noexcept {
        engine_.thread().set_owner_busy(current_ != nullptr);
        handle_.xp_rtaddr = current_ != nullptr ? current_->xp_rtaddr : netbuf{};
        if (current_ == nullptr) { return; }
        handle_.xp_addrlen = current_->xp_addrlen;
        handle_.xp_raddr = current_->xp_raddr;
    }

    SVCXPRT handle_{};
    SVCXPRT_EXT extension_{};
    socket_address local_;
    svc_engine engine_;
    svc_contexts contexts_;
    std::unordered_map<std::uint64_t, std::shared_ptr<svc_connection>> connections_;
    SVCXPRT* current_ = nullptr;
    std::error_code trouble_;
    std::shared_ptr<tirpc_server> self_;
};

const struct SVCXPRT::xp_ops tirpc_server::operations{
    .xp_recv = [](SVCXPRT* handle, rpc_msg* /*message*/) -> bool_t {
        of(handle).serve();
        return FALSE;
    },
    .xp_stat = [](SVCXPRT* /*handle*/) { return XPRT_IDLE; },
    .xp_getargs = [](SVCXPRT* handle, xdrproc_t routine, void* arguments) -> bool_t {
        SVCXPRT* const caller = of(handle).current_;
        return caller != nullptr ? SVC_GETARGS(caller, routine, arguments) : FALSE;
    },
    .xp_reply = [](SVCXPRT* handle, rpc_msg* message) -> bool_t {
        SVCXPRT* const caller = of(handle).current_;
        return caller != nullptr ? SVC_REPLY(caller, message) : FALSE;
    },
    .xp_freeargs = [](SVCXPRT* handle, xdrproc_t routine,
                      void* arguments) { return svc_connection::operations.xp_freeargs(handle, routine, arguments); },
    .xp_destroy = [](SVCXPRT* handle) { of(handle).destroy(); }};

}  // namespace
}  // namespace rpcrdma::detail::c

using namespace rpcrdma::detail::c;

SVCXPRT* rpcrdma_svc_create(const char* url, const rpcrdma_options* options) {
    return tirpc_server::create(options, [url](rpcrdma_server& server) { return server.listen(url); });
}

SVCXPRT* rpcrdma_svc_create_on(int descriptor, const char* transport, const rpcrdma_options* options) {
    return tirpc_server::create(options,
                                [=](rpcrdma_server& server) { return server.listen_on(descriptor, transport); });
}

int rpcrdma_svc_statistics(SVCXPRT* handle, rpcrdma_format format, char** made) {
    return guarded([&] {
        require(handle->xp_ops2 == &svc_connection::controls, "the handle is not from rpcrdma_svc_create()");
        check_format(format);
        svc_engine& engine = *static_cast<svc_engine*>(handle->xp_p2);
        rpcrdma::snapshot seen;
        engine.thread().inspect([&] { seen = engine.server().core->statistics(); });
        *made = ::strdup(text_of(std::move(seen), format).c_str());
        if (*made == nullptr) { throw std::bad_alloc{}; }
    });
}
