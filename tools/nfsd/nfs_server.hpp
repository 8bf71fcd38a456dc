#pragma once

#include "settings.hpp"
#include "tools/common/own_counter.hpp"

#include <rpcrdma/statistics.hpp>

#include <memory>

namespace nfsd {

/// NFS, NFSACL and MOUNT for one directory, on threads of its own, for as long as it lives.
class nfs_server {
public:
    /// Throws a std::runtime_error that names what it could not open or bind.
    explicit nfs_server(const settings& chosen);
    nfs_server(const nfs_server&) = delete;
    nfs_server& operator=(const nfs_server&) = delete;
    ~nfs_server();

    /// Takes no more calls, waits a while for the replies to those that it has, and leaves rpcbind.
    void drain();
    /// Of the clients' NFS connections. On any thread, but not during drain().
    [[nodiscard]] rpcrdma::snapshot statistics() const;
    /// What the server counts itself. On any thread.
    [[nodiscard]] std::vector<tools::own_counter> counters() const;

    /// What clients mount.
    [[nodiscard]] const std::string& path() const noexcept;
    [[nodiscard]] const std::vector<rpcrdma::address>& nfs_addresses() const noexcept { return nfs_addresses_; }
    /// They all have the same port.
    [[nodiscard]] const std::vector<rpcrdma::address>& mount_addresses() const noexcept { return mount_addresses_; }

private:
    struct parts;

    void listen_for_mounts();
    void register_all();

    std::unique_ptr<parts> parts_;
    std::vector<rpcrdma::address> nfs_addresses_;
    std::vector<rpcrdma::address> mount_addresses_;
};

}  // namespace nfsd
