#pragma once

#include "export_tree.hpp"
#include "settings.hpp"

#include <rpcrdma/request.hpp>

#include <set>

namespace nfsd {

/// Serves MOUNT for the exported directory and for those below it. It blocks on the disk, and is used from one thread.
class mount_service {
public:
    mount_service(export_tree& tree, const settings& chosen);

    void operator()(rpcrdma::request call);
    /// Says that rpcbind has us as this host's MOUNT server, and so the kernel has no other. Safe from any thread.
    void on_registered() noexcept { is_registered_ = true; }

private:
    [[nodiscard]] static std::vector<std::uint32_t> flavors_of(const std::vector<rpcrdma::security>& levels);
    void mount(rpcrdma::request& call);
    [[nodiscard]] node open(const std::string& path);
    [[nodiscard]] std::string explain(status refusal) const;
    void notice(const std::string& line) const;
    void warn(const std::string& line) const;

    export_tree& tree_;
    const settings& settings_;
    /// The real path, and the one that was given, which may lead through a symbolic link.
    std::vector<std::string> names_;
    /// Hosts and their paths, for `showmount`. Nothing depends on it.
    std::set<std::pair<std::string, std::string>> mounts_;
    std::atomic<bool> is_registered_ = false;
};

}  // namespace nfsd
