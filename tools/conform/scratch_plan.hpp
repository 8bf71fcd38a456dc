#pragma once

#include "words.hpp"

#include <string>

namespace conform {

/// How a scratch folder is to be made, in any version of NFS.
struct scratch_plan {
    /// A new name, and this process's user. With `is_shared` other users may read and write the files: a server need
    /// not take a Kerberos principal for the user who made them.
    explicit scratch_plan(bool is_shared);

    std::string name;
    /// The body of an AUTH_SYS credential.
    blob credential;
    std::uint32_t folder_mode;
    std::uint32_t file_mode;
};

/// A WRITE of this size goes inline.
inline constexpr std::uint32_t inline_piece_bytes = 512;

/// Tells the user, on the standard error.
void report_leftover(const scratch_plan& plan, const char* cause) noexcept;

}  // namespace conform
