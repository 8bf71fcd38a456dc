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

/// The contexts of one server, for the thread of svc_run(). libtirpc moves a sequence window before it verifies the
/// call, so a context serves only the host that made it, and has a name that cannot be guessed. libtirpc's own names
/// are addresses, which it never reads back.
class svc_contexts {
public:
    explicit svc_contexts(const rpcrdma_options& options);

    /// Returns null for a name that is not known.
    [[nodiscard]] std::shared_ptr<svc_context> find(const std::string& host, const xdr::bytes& name);
    /// Returns its name. Beyond the limit, the host that has most loses its least recently used.
    [[nodiscard]] xdr::bytes add(const std::string& host, std::shared_ptr<svc_context> made);
    void erase(const std::string& host, const xdr::bytes& name);

private:
    void evict();

    std::size_t max_contexts_ = server_security{}.max_contexts;
    std::uint64_t uses_ = 0;
    std::map<std::pair<std::string, std::string>, std::shared_ptr<svc_context>> by_host_and_name_;
};

}  // namespace rpcrdma::detail::c
