#include "transport/c_api/handles.hpp"
#include "transport/c_api/options.hpp"

#include <rpcrdma/security.h>

using namespace rpcrdma::detail::c;

namespace {

static_assert(RPCRDMA_SEC_KRB5P == static_cast<int>(rpcrdma::security::krb5p));

rpcrdma::security level_of(rpcrdma_security level) {
    require(static_cast<unsigned>(level) <= RPCRDMA_SEC_KRB5P, "there is no such level");
    return static_cast<rpcrdma::security>(level);
}

}  // namespace

int rpcrdma_options_accept_security(rpcrdma_options* options, rpcrdma_security level) {
    return guarded([&] { options->as_server.accepted.push_back(level_of(level)); });
}

int rpcrdma_options_set_keytab(rpcrdma_options* options, const char* path) {
    return guarded([&] {
        require(path != nullptr, "the path is NULL");
        options->as_server.keytab = path;
    });
}

int rpcrdma_options_set_security(rpcrdma_options* options, rpcrdma_security level, const char* service) {
    return guarded([&] {
        require(level_of(level) >= rpcrdma::security::krb5, "the level is not one of Kerberos's");
        options->as_client = {level_of(level), service != nullptr ? std::optional<std::string>{service} : std::nullopt};
    });
}

rpcrdma_security rpcrdma_request_security(const rpcrdma_request* request) {
    return static_cast<rpcrdma_security>(borrowed(request)->security());
}

const char* rpcrdma_request_principal(const rpcrdma_request* request) {
    const rpcrdma::principal* const caller = borrowed(request)->principal();
    return caller != nullptr ? caller->name.c_str() : nullptr;
}

bool rpcrdma_request_local_user(const rpcrdma_request* request, rpcrdma_local_user* user) {
    const rpcrdma::principal* const caller = borrowed(request)->principal();
    if (caller == nullptr || !caller->user) { return false; }
    *user = {caller->user->uid, caller->user->gid, caller->user->groups.size(), caller->user->groups.data()};
    return true;
}

int rpcrdma_request_protect_callbacks(rpcrdma_request* request, rpcrdma_security level, const void* handle,
                                      size_t size) {
    return guarded([&] {
        require(handle != nullptr || size == 0, "the handle is NULL");
        borrowed(request)->protect_callbacks(level_of(level), {static_cast<const std::byte*>(handle), size});
    });
}
