#pragma once
/// The server's side of RPCSEC_GSS (RFC 2203), between the channels and the handlers: it makes and destroys contexts,
/// verifies and unwraps each call, and leaves a reply_sealer with it. A server with no `security` has none.
///
/// Owns: the contexts, and the table of the real handlers.
/// Invariant: no handler, and no reply cache, sees a call that has not been verified or is of a level that is not
/// accepted. Ends: with the server's state. A sealer keeps its own context.

#include "server/src/context_table.hpp"
#include "transport/rpc/service_table.hpp"

#include <rpcrdma/options.hpp>

namespace rpcrdma::detail {

/// It is owned by shared pointer, and is safe to use from any loop.
class authenticator : public std::enable_shared_from_this<authenticator> {
public:
    /// Throws std::system_error.
    authenticator(server_security options, log_sink log);

    [[nodiscard]] service_table& services() noexcept { return services_; }
    void serve(request call);

private:
    struct creation;

    void create_context(request call);
    void finish_creation(creation& made, time_point now);
    void serve_in_context(request call, const gss::credential& claimed);
    void dispatch(request call) const;

    server_security options_;
    log_sink log_;
    bool has_kerberos_;
    service_table services_;
    context_table contexts_;
    std::mutex mutex_;
    /// The hosts whose contexts are being made, once for each.
    std::vector<std::string> creators_;
};

}  // namespace rpcrdma::detail
