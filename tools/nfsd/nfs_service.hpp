#pragma once

#include "network_thread.hpp"
#include "procedures.hpp"

#include <deque>

namespace nfsd {

/// Serves NFS and NFSACL. A network thread answers what the kernel has in memory. Three sets of disk threads serve the
/// rest, so that no slow kind of work stalls another: one answers questions about files, one reads their data, and one
/// changes them.
///
/// No call is started once its connection has closed. Its client may have sent it again since, perhaps to the server
/// that follows us, and then made newer changes.
class nfs_service {
public:
    nfs_service(file_store& store, const settings& chosen);

    /// Call this for each network thread, before that gets a call.
    void add_network_thread(const network_thread::poster& post);
    void serve_nfs(rpcrdma::request call);
    void serve_acls(rpcrdma::request call);
    /// Counts the calls that have been left to the disk threads.
    [[nodiscard]] std::uint64_t disk_calls() const noexcept {
        return questions_.taken() + reads_.taken() + changes_.taken();
    }
    /// Until this, calls that change something wait.
    void allow_changes() noexcept { changes_.resume(); }
    /// Calls that have not started by then are told to try again.
    void stop_at(std::chrono::steady_clock::time_point deadline) noexcept { deadline_ = deadline; }

private:
    /// Where a procedure is tried first.
    enum class start : std::uint8_t { on_disk_thread, here };

    template <auto& Procedure, implementation<Procedure>* Body, start Where = start::on_disk_thread>
    void run(work_queue& on, rpcrdma::request call);
    /// For procedures with large results, which start only once the client's share of memory has room for those.
    template <auto& Procedure, implementation<Procedure>* Body, start Where = start::on_disk_thread>
    void reserve_and_run(work_queue& on, rpcrdma::request call);
    void write(rpcrdma::request call);
    void write_batch(work_queue::work& batch) noexcept;
    /// Answers the call if it returns nothing.
    [[nodiscard]] std::optional<caller> caller_of(rpcrdma::request& call) const;
    [[nodiscard]] bool is_read_only_for(rpcrdma::request& call) const;
    template <auto& Procedure>
    void answer_if_too_late(rpcrdma::request& call) const noexcept;

    file_store& store_;
    bool is_read_only_;
    std::optional<tools::allow_list> read_only_clients_;
    bool squashes_root_;
    bool acts_as_others_;
    std::atomic<std::chrono::steady_clock::time_point> deadline_ = std::chrono::steady_clock::time_point::max();
    std::deque<network_thread> network_threads_;
    work_queue questions_;
    work_queue reads_;
    work_queue changes_;
};

}  // namespace nfsd
