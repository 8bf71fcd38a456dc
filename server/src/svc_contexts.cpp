#include "server/src/svc_contexts.hpp"

#include "server/src/fair_eviction.hpp"
#include "transport/c_api/options.hpp"
#include "transport/support/option_checks.hpp"

namespace rpcrdma::detail::c {

/// libtirpc may have dropped the context for being idle. A credential that is empty has it look for the context afresh,
/// and go no further.
svc_context::~svc_context() {
    handle.xp_p3 = &extension;
    svc_req call{};
    call.rq_xprt = &handle;
    rpc_msg message{};
    message.rm_call.cb_cred.oa_flavor = RPCSEC_GSS;
    ::_authenticate(&call, &message);
    if (extension.xp_auth.svc_ah_private != nullptr) { SVCAUTH_DESTROY(&extension.xp_auth); }
}

svc_contexts::svc_contexts(const rpcrdma_options& options) {
    options.read(RPCRDMA_OPT_MAX_CONTEXTS, max_contexts_, "security.max_contexts");
    check_limit(max_contexts_ > 0, "security.max_contexts");
}

std::shared_ptr<svc_context> svc_contexts::find(const std::string& host, const xdr::bytes& name) {
    const auto found = by_host_and_name_.find({host, std::string{name.text()}});
    if (found == by_host_and_name_.end()) { return nullptr; }
    found->second->last_use = ++uses_;
    return found->second;
}

xdr::bytes svc_contexts::add(const std::string& host, std::shared_ptr<svc_context> made) {
    xdr::bytes name = gss::random_handle();
    made->last_use = ++uses_;
    by_host_and_name_.emplace(std::pair{host, std::string{name.text()}}, std::move(made));
    if (by_host_and_name_.size() > max_contexts_) { evict(); }
    return name;
}

void svc_contexts::evict() {
    evict_fairly(
        by_host_and_name_, [](const auto& each) { return std::string_view{each.first.first}; },
        [](const auto& each) { return each.second->last_use; });
}

void svc_contexts::erase(const std::string& host, const xdr::bytes& name) {
    by_host_and_name_.erase({host, std::string{name.text()}});
}

}  // namespace rpcrdma::detail::c
