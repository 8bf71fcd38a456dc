#include "mount_server.hpp"

#include "nfs_tree.hpp"

#include <rpcrdma/mount3.hpp>

namespace conform::clients {
namespace {

namespace mount3 = rpcrdma::mount3;

void answer(rpcrdma::request call) {
    constexpr std::uint32_t ok = 0, auth_sys = 1;
    switch (call.procedure()) {
    case mount3::null.number:
    case mount3::umnt.number:
    case mount3::umntall.number: return call.reply();
    case mount3::mnt.number:
        return call.reply_with([](rpcrdma::xdr::encoder& out) {
            for (const std::uint32_t word : words{ok} + opaque(nfs_tree::root_handle()) + words{1, auth_sys}) {
                out.put(word);
            }
        });
    default: return call.fail(rpcrdma::errc::procedure_unavailable);
    }
}

rpcrdma::server_options small_server() {
    rpcrdma::server_options options;
    options.connection.max_message_bytes = 4096;
    options.max_connections = 16;
    return options;
}

}  // namespace

mount_server::mount_server(const std::shared_ptr<detail::loop>& event_loop, const detail::providers& devices,
                           const rpcrdma::address& local)
    : server_{{event_loop}, devices, small_server()} {
    server_.serve(mount3::program, mount3::version, answer);
    const auto bound = server_.listen(local);
    if (!bound) { throw std::system_error{bound.error(), "cannot listen for MOUNT on " + to_string(local)}; }
    port_ = bound->front().port;
}

}  // namespace conform::clients
