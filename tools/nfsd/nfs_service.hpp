#pragma once

#include "procedures.hpp"
#include "work_queue.hpp"

namespace nfsd {

/// Takes NFS and NFSACL calls off the network's threads. Three sets of threads serve them, so that no slow kind of work
/// stalls another: one answers questions about files, one reads their data, and one changes them.
///
/// No call is started once its connection has closed. Its client may have sent it again since, perhaps to the server
/// that follows us, and then made newer changes.
class nfs_service {
public:
    nfs_service(file_store& store, const settings& chosen);

    void serve_nfs(rpcrdma::request call);
    void serve_acls(rpcrdma::request call);
    /// Until this, calls that change something wait.
    void allow_changes() noexcept { changes_.resume(); }
    /// Calls that have not started by then are told to try again.
    void stop_at(std::chrono::steady_clock::time_point deadline) noexcept { deadline_ = deadline; }

private:
    template <auto& Procedure, implementation<Procedure>* Body>
    void run(work_queue& on, rpcrdma::request call, shortcut<Procedure>* at_once = nullptr);
    /// For procedures with large results, which start only once the client's share of memory has room for those.
    template <auto& Procedure, implementation<Procedure>* Body, shortcut<Procedure>* AtOnce = nullptr>
    void reserve_and_run(work_queue& on, rpcrdma::request call);

    file_store& store_;
    bool squashes_root_;
    bool acts_as_others_;
    std::atomic<std::chrono::steady_clock::time_point> deadline_ = std::chrono::steady_clock::time_point::max();
    work_queue questions_;
    work_queue reads_;
    work_queue changes_;
};

}  // namespace nfsd
