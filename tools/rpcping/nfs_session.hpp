#pragma once

#include "scratch_file.hpp"

namespace rpcping {

/// All that is asked of an NFS server around the timed calls. Its functions but clean_up() throw run_failure.
class nfs_session {
public:
    /// Gets into the export, and changes nothing there. The settings must have `nfs`, and outlast this.
    nfs_session(main_loop& loop, const call_settings& settings);

    /// Finds the files, or makes and fills one. The usual sizes of a sweep lose those that the server or the file
    /// cannot take.
    void prepare(call_settings& settings);
    /// Has the server store what was written, which is when some report a full disk.
    void commit();
    [[nodiscard]] std::optional<failure> clean_up() { return scratch_.remove(); }

    [[nodiscard]] const nfs_target& target() const noexcept { return target_; }
    [[nodiscard]] nfs_facts facts() const;

private:
    void prepare_existing(const nfs_file& file, call_settings& settings);
    void prepare_scratch(const nfs_file& directory, const std::string& name, call_settings& settings);
    void fill();
    void copy_inline();

    const nfs_settings& nfs_;
    nfs_export export_;
    scratch_file scratch_{export_};
    nfs_target target_;
};

}  // namespace rpcping
