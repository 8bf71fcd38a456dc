#pragma once
/// libtirpc keeps one RPCSEC_GSS context for each SVCXPRT, which it finds by the handle's address. So each context gets
/// an SVCXPRT of its own, which stands in for that of whichever connection the context is used on.

#include "transport/c_api/tirpc.hpp"
#include "transport/gss/messages.hpp"

#include <rpc/svc_mt.h>

#include <map>

namespace rpcrdma::detail::c {

struct svc_context {
    svc_context() = default;
    svc_context(const svc_context&) = delete;
    svc_context& operator=(const svc_context&) = delete;
    /// Has libtirpc forget it, or the next at this address would inherit it.
    ~svc_context();

    SVCXPRT handle{};
    SVCXPRT_EXT extension{};
    bool is_serving = false;
    std::uint64_t last_use = 0;
};

/// The contexts of one server, for the thread of svc_run(). Each serves only the host that made it: libtirpc's names
/// for them can be guessed, and it moves a sequence window before it verifies the call.
class svc_contexts {
public:
    explicit svc_contexts(const rpcrdma_options& options);

    /// Returns a new context for a call that starts to make one, and null for a name that is not known.
    [[nodiscard]] std::shared_ptr<svc_context> find(const std::string& host, const gss::credential& claimed);
    /// Beyond the limit, the host that has most loses its least recently used.
    void add(const std::string& host, const xdr::bytes& name, std::shared_ptr<svc_context> made);
    void erase(const std::string& host, const xdr::bytes& name);

private:
    std::size_t max_contexts_ = server_security{}.max_contexts;
    std::uint64_t uses_ = 0;
    std::map<std::pair<std::string, std::string>, std::shared_ptr<svc_context>> by_host_and_name_;
};

}  // namespace rpcrdma::detail::c
