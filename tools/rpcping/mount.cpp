#include "mount.hpp"

#include "caller.hpp"
#include "nfs_refusal.hpp"

#include <rpcrdma/rpcbind.hpp>

#include <fmt/core.h>

#include <netinet/in.h>
#include <unistd.h>

namespace rpcping {
namespace {

namespace mount3 = rpcrdma::mount3;

/// IANA's port for mountd, which rpcrdma-nfsd and many Linux servers use.
constexpr std::uint16_t usual_mount_port = 20048;

}  // namespace

/// Only a trial tells: root may lack the capability, and a container may let anyone.
bool may_use_reserved_port() noexcept {
    const int trial = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (trial < 0) { return false; }
    sockaddr_in local{};
    local.sin_family = AF_INET;
    local.sin_port = htons(IPPORT_RESERVED - 1);
    const bool may = ::bind(trial, reinterpret_cast<const sockaddr*>(&local), sizeof local) == 0 || errno == EADDRINUSE;
    ::close(trial);
    return may;
}

mount3::mounted ask_mount(main_loop& loop, const call_settings& settings, const nfs_settings& nfs,
                          const rpcrdma::opaque_auth& credential) {
    rpcrdma::address server{rpcrdma::transport::tcp, nfs.mount_host};
    const auto port = nfs.mount_port
                          ? *nfs.mount_port
                          : rpcrdma::rpcbind_look_up(server, mount3::program, mount3::version, settings.timeout);
    server.port = port ? *port : usual_mount_port;
    const auto unreachable = [&](std::error_code error) {
        return run_failure{"mount",
                           fmt::format("no MOUNT version 3 answers at {}: {} ({}--mount-port names its TCP port)",
                                       to_string(server), error.message(), port ? "" : "rpcbind gave none, so ")};
    };

    const bool is_reserved = may_use_reserved_port();
    caller mountd{loop, settings, server, mount3::program, {.credential = credential, .reserved_port = is_reserved}};
    if (const std::error_code error = mountd.connect()) { throw unreachable(error); }
    const auto reply = mountd.wait(mountd.start(mount3::mnt, nfs.export_path));
    if (!reply && reply.error() != rpcrdma::errc::auth_error) { throw unreachable(reply.error()); }
    if (const auto* mounted = reply->get_if<mount3::mounted>()) {
        // The handle stays good (RFC 1813, section 5.2.3), and nothing is left to undo later.
        mountd.wait(mountd.start(mount3::umnt, nfs.export_path));
        return *mounted;
    }
    const bool is_denied = !reply || is_denial(reply->discriminant());
    const auto exports = mountd.wait(mountd.start(mount3::exports, {}));
    throw run_failure{mount_refusal(nfs.export_path, reply ? describe(reply->discriminant()) : reply.error().message(),
                                    is_denied && !is_reserved, *exports)};
}

}  // namespace rpcping
