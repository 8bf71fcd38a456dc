#pragma once

#include "workload.hpp"

namespace bench {

struct entry {
    std::string label;
    const contender* who;
    workload load;
    /// For a server that runs already.
    target running = {};
    std::vector<sample> rounds = {};
};

/// Each entry is held against the best of the first few.
struct comparison {
    std::string name;
    std::vector<entry> entries;
    std::size_t baselines = 1;
};

struct nfs_side {
    std::string label;
    rpcrdma::transport scheme;
    target running;
};

/// Ours on `scheme` against the floor and the peers.
std::vector<comparison> wire_suite(rpcrdma::transport scheme);
/// NFS servers that run already: each of `sides` against the best of `peers`.
std::vector<comparison> nfs_suite(const std::vector<nfs_side>& peers, const std::vector<nfs_side>& sides);
/// Each level against GSS-API alone or, where data is not protected, against AUTH_SYS.
std::vector<comparison> kerberos_suite(rpcrdma::transport scheme);
/// Ours against ours, with one thing changed.
std::vector<comparison> mechanism_suite(rpcrdma::transport scheme, bool has_windows);

}  // namespace bench
