#pragma once

#include "caller.hpp"
#include "nfs_refusal.hpp"

#include <map>

namespace rpcping {

/// An export that MOUNT has given us and NFS lets us into. Its functions throw run_failure.
class nfs_export {
public:
    nfs_export(main_loop& loop, const call_settings& settings, const nfs_settings& nfs);

    /// Each takes a path below the export, and follows no symbolic link. try_find() returns nothing if only the last
    /// name is missing.
    [[nodiscard]] nfs_file find(const std::string& path);
    [[nodiscard]] std::optional<nfs_file> try_find(const std::string& path);
    /// Returns the directory that holds the last name of that path.
    [[nodiscard]] const nfs_file& parent_of(const std::string& path);
    [[nodiscard]] std::optional<nfs_file> look_up(const nfs_file& directory, const std::string& name);

    [[nodiscard]] caller& calls() noexcept { return *nfs_; }
    [[nodiscard]] const nfs_identity& identity() const noexcept { return identity_; }
    [[nodiscard]] std::uint32_t rtmax() const noexcept { return limits_.read_bytes.most; }
    [[nodiscard]] std::uint32_t wtmax() const noexcept { return limits_.write_bytes.most; }

private:
    void connect();
    /// Returns why NFS turns us away from the export's root, or nothing.
    [[nodiscard]] std::string try_to_enter(const nfs3::handle& root);
    void enter(const nfs3::handle& root);

    main_loop& loop_;
    const call_settings& settings_;
    std::string path_;
    nfs_identity identity_;
    std::unique_ptr<caller> nfs_;
    nfs3::fsinfo_ok limits_;
    /// Those that have been looked up, by their paths below the export.
    std::map<std::string, nfs_file> directories_;
};

}  // namespace rpcping
