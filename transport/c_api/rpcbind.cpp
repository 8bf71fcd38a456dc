#include "transport/c_api/handles.hpp"

#include <rpcrdma/rpcbind.h>
#include <rpcrdma/rpcbind.hpp>

struct rpcrdma_registration {
    rpcrdma::rpcbind_registration entries;
};

using namespace rpcrdma::detail::c;

int rpcrdma_registration_new(rpcrdma_registration** made) {
    return guarded([&] { *made = new rpcrdma_registration; });
}

void rpcrdma_registration_free(rpcrdma_registration* registration) { delete registration; }

int rpcrdma_registration_add(rpcrdma_registration* registration, uint32_t program, uint32_t version, const char* url) {
    return guarded([&] {
        const rpcrdma::address local = address_of(url);
        require(local.port != 0, "port 0 cannot be registered; give the port that the listener has got");
        if (const auto error = registration->entries.add_beside(program, version, local)) {
            throw std::system_error{error, url};
        }
    });
}

int rpcrdma_rpcbind_look_up(const char* url, uint32_t program, uint32_t version, uint32_t timeout_ms, uint16_t* port) {
    return guarded([&] {
        const auto found =
            rpcrdma::rpcbind_look_up(address_of(url), program, version, std::chrono::milliseconds{timeout_ms});
        if (!found) { throw std::system_error{found.error(), url}; }
        *port = *found;
    });
}
