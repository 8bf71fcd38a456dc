#pragma once

#include <rpcrdma/address.hpp>
#include <rpcrdma/auth.hpp>
#include <rpcrdma/options.hpp>
#include <rpcrdma/security.hpp>

#include <string>
#include <vector>

namespace bench {

enum class operation : std::uint8_t { null, getattr, lookup, read, write };

struct workload {
    operation op = operation::null;
    std::uint32_t size = 0;
    /// The calls that each client keeps under way.
    std::uint32_t depth = 1;
    bool polls = true;
    /// Reads walk through a file in the page cache, as all of NFS does.
    bool from_file = false;
    /// GETATTR and LOOKUP go round so many of the files `many/0`, `many/1` and on, in place of `data`.
    std::uint32_t files = 0;

    rpcrdma::security level = rpcrdma::security::sys;

    // For ours alone.
    rpcrdma::transport scheme = rpcrdma::transport::iwarp;
    rpcrdma::connection_options options = {};
    std::uint32_t clients = 1;
    std::uint32_t connections = 1;
    /// The caller's data lies outside any arena, and is first copied into a pool.
    bool bounces = false;

    /// For raw TCP: the messages in one system call.
    std::uint32_t batch = 1;

    [[nodiscard]] bool moves_data() const noexcept { return op == operation::read || op == operation::write; }
    [[nodiscard]] bool is_latency() const noexcept { return !moves_data() && depth * clients == 1; }
};

struct setting {
    /// The server's address.
    std::string host = "127.0.0.1";
    /// The words that start this program on the server's machine.
    std::vector<std::string> launcher;
    double seconds = 0.25;
    /// Where a server of ours makes its file, or what an NFS server exports.
    std::string folder = "/var/tmp";
};

/// A server that is running.
struct target {
    std::uint16_t port = 0;
    /// It is 0 if the server is on another machine.
    int process = 0;
    /// An NFS server's MOUNT.
    std::uint16_t mount_port = 0;
};

/// What one call took.
struct sample {
    double seconds = 0;
    /// The CPU time of all the server's threads, or 0 if that is not known.
    double server_seconds = 0;
};

/// Something that can be measured. The client's half runs in this process, and the server's in another.
struct contender {
    /// Tells its port with announce(), and serves until the process ends. It is null for a server that runs already.
    void (*serve)(const workload&, const setting&);
    sample (*call)(const workload&, const setting&, const target&);
};

/// Its key is in the default keytab.
inline constexpr const char* kerberos_service = "nfs@localhost";

/// Every call without Kerberos has this credential.
inline rpcrdma::auth_sys bench_user() {
    return {.machine_name = "client.example", .uid = 1000, .gid = 1000, .groups = {27, 1000}};
}

void announce(std::uint16_t port);

extern const contender ours;
/// Our client and our `tcp` server on one core, and the gateway between them on the other.
extern const contender through_gateway;
extern const contender raw_tcp;
/// Raw TCP on as many connections as there are clients, by epoll.
extern const contender many_sockets;
/// The 99th percentile of a NULL call each millisecond: alone, and beside a client that keeps 128 reads of 1 MiB going.
extern const contender polite_alone;
extern const contender polite_beside_greedy;
extern const contender tirpc;
extern const contender gss_alone;
/// rpcping, with calls of NFS version 3 on the file `data`, or for WRITE on a file of its own.
extern const contender nfs_server;
/// `ib_send_lat` and `ib_write_bw`.
extern const contender perftest;

}  // namespace bench
