#pragma once

#include "nfs_export.hpp"

namespace rpcping {

/// The one file that rpcping makes, and the only one that it writes to or removes.
class scratch_file {
public:
    explicit scratch_file(nfs_export& where) : export_{where} {}
    scratch_file(const scratch_file&) = delete;
    scratch_file& operator=(const scratch_file&) = delete;
    /// Removes the file if an exception has kept remove() from being called.
    ~scratch_file();

    /// Makes the file, once. An empty name asks for a random one. It throws run_failure, after which there may still
    /// be something to remove.
    nfs_file create(const nfs_file& directory, const std::string& name);
    /// Returns why the file stays, if it does. An interrupt does not stop it.
    [[nodiscard]] std::optional<failure> remove();

private:
    nfs_export& export_;
    /// It is set while the file may exist. The handle is empty until the server has told it.
    std::optional<nfs_file> made_;
};

}  // namespace rpcping
