#pragma once

#include "files.hpp"
#include "tools/conform/scratch_plan.hpp"

namespace conform::nfs4 {

class client;

/// A new folder on an NFSv4 server, with the files that the checks need. Only short inline calls make and remove it,
/// so that it also goes from a server whose chunks do not work.
class scratch_folder {
public:
    /// `path` starts at the server's root. Throws a std::runtime_error that names the step that failed.
    scratch_folder(target& server, std::uint32_t minor_version, const std::string& path, const scratch_plan& plan);
    scratch_folder(const scratch_folder&) = delete;
    scratch_folder& operator=(const scratch_folder&) = delete;
    /// Says so on the standard error if something stays behind.
    ~scratch_folder();

    [[nodiscard]] const files& prepared() const noexcept { return files_; }

private:
    void fill(client& nfs);
    void learn_sizes(client& nfs);
    void remove() const noexcept;

    target& server_;
    scratch_plan plan_;
    /// Empty until the folder may exist.
    std::optional<blob> parent_;
    files files_;
};

}  // namespace conform::nfs4
