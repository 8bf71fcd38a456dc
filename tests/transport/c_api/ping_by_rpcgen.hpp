#pragma once
/// ping.x as a user of rpcgen would serve and bind it.

#include "ping.h"

#include <rpcrdma/binding.h>

#include <memory>
#include <string>

namespace rpcrdma::test {

using c_options = std::unique_ptr<rpcrdma_options, void (*)(rpcrdma_options*)>;

/// With the eligible items and the bounds of ping.x, or null.
c_options ping_bindings(bool wanted);

/// svc_run() in a process of its own, with one handle of ours beside a TCP socket of libtirpc's. PING_DELAY returns
/// the caller's user, and PING_CALLBACK its port or, given 1, nothing at all.
class rpcgen_server {
public:
    rpcgen_server(const std::string& scheme, const rpcrdma_options* options);
    rpcgen_server(const rpcgen_server&) = delete;
    rpcgen_server& operator=(const rpcgen_server&) = delete;
    ~rpcgen_server();

    std::string url;
    std::string plain_url;

private:
    pid_t id_ = 0;
};

}  // namespace rpcrdma::test
