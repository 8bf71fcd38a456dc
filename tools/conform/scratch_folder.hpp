#pragma once

#include "scratch_plan.hpp"
#include "service.hpp"

#include <rpcrdma/address.hpp>

namespace conform {

/// A new folder on an NFSv3 server, with the files that the checks need. The library's own client makes and removes it.
class scratch_folder {
public:
    /// Without a port for MOUNT it asks rpcbind. Throws a std::runtime_error that names the step that failed.
    scratch_folder(const rpcrdma::address& server, std::optional<std::uint16_t> mount_port, const std::string& path,
                   std::chrono::milliseconds timeout, const scratch_plan& plan);
    scratch_folder(const scratch_folder&) = delete;
    scratch_folder& operator=(const scratch_folder&) = delete;
    /// Says so on the standard error if something stays behind.
    ~scratch_folder();

    [[nodiscard]] const nfs_files& files() const noexcept { return files_; }

private:
    void fill();
    void remove() const noexcept;

    class caller;
    std::unique_ptr<caller> nfs_;
    blob root_;
    scratch_plan plan_;
    nfs_files files_;
};

}  // namespace conform
