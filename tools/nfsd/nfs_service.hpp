#pragma once

#include "procedures.hpp"
#include "settings.hpp"

#include <boost/asio/thread_pool.hpp>

namespace nfsd {

/// Takes NFS calls off the network's threads. Three sets of threads serve them, so that no slow kind of work stalls
/// another: one answers questions about files, one reads their data, and one changes them.
class nfs_service {
public:
    nfs_service(file_store& store, const settings& chosen);
    nfs_service(const nfs_service&) = delete;
    nfs_service& operator=(const nfs_service&) = delete;
    /// Finishes the calls that it has.
    ~nfs_service();

    void operator()(rpcrdma::request call);

private:
    struct lane {
        explicit lane(std::size_t threads) : workers{threads} {}

        std::atomic<std::size_t> queued = 0;
        boost::asio::thread_pool workers;
    };

    template <auto& Procedure>
    void run(lane& on, rpcrdma::request call, implementation<Procedure>* body, shortcut<Procedure>* at_once = nullptr);

    file_store& store_;
    bool squashes_root_;
    bool acts_as_others_;
    lane questions_;
    lane reads_;
    lane changes_;
};

}  // namespace nfsd
