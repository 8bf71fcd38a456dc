#include "instructions.hpp"

#include "nfs_tree.hpp"

#include <fmt/core.h>

namespace conform::clients {
namespace {

/// The sizes are odd, so that there is a pad. This one lies between our thresholds of 2 and 4 KiB.
constexpr int between_thresholds = 2501;
/// With these, a reply to READ or PING_LONG is under 2 KiB until its transport header is counted.
constexpr int nfs_edge = 1909;
constexpr int ping_edge = 1997;

/// Direct I/O makes calls of just the sizes that dd asks for, and all those of one block at once.
std::string nfs_work(const rpcrdma::address& bound, std::uint16_t mount_port) {
    const bool is_ipv6 = bound.host.find(':') != std::string::npos;
    return fmt::format(
        R"(With an NFS client, as root:
    at=$(mktemp -d)
    mount -t nfs -o vers=3,proto=rdma{family},port={port},mountproto=tcp{family},mountport={mount_port},nolock,noacl,soft,lookupcache=positive {host}:/ "$at"
    while [ -e "$at/source" ] && [ ! -e "$at/done" ]; do
        for size in {edge} {between} {file}; do
            dd if="$at/source" of="$at/copy" bs=$size count=1 iflag=direct oflag=direct conv=nocreat,notrunc status=none
        done
        ls "$at" >/dev/null
    done
    umount "$at"; rmdir "$at"
)",
        fmt::arg("family", is_ipv6 ? "6" : ""), fmt::arg("port", bound.port), fmt::arg("mount_port", mount_port),
        fmt::arg("host", is_ipv6 ? '[' + bound.host + ']' : bound.host), fmt::arg("edge", nfs_edge),
        fmt::arg("between", between_thresholds), fmt::arg("file", nfs_tree::file_bytes));
}

/// With a second address, rpcping sends a lost call again.
std::string ping_work(const rpcrdma::address& bound) {
    return fmt::format(
        R"(Or with a client of ping.x, such as:
    url='{url}'
    while rpcping "$url" --op null --count 1 >/dev/null; do
        for work in 'echo --size {between}' 'long --size {edge}' 'long --size {between}' "echo --size {between} --also $url"; do
            rpcping "$url" --depth 16 --count 48 --verify --no-write-pad --op $work >/dev/null 2>&1 || true
        done
    done
)",
        fmt::arg("url", to_string(bound)), fmt::arg("edge", ping_edge), fmt::arg("between", between_thresholds));
}

}  // namespace

std::string instructions(const rpcrdma::address& bound, std::uint16_t mount_port) {
    return fmt::format(
        "listening on {}, with MOUNT on port {}\n{}{}Some calls fail on purpose. The loop ends by itself.\n",
        to_string(bound), mount_port, nfs_work(bound, mount_port), ping_work(bound));
}

}  // namespace conform::clients
