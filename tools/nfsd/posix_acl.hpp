#pragma once
/// POSIX access control lists, as Linux keeps them in extended attributes; see acl(5).

#include "node.hpp"

#include <vector>

namespace nfsd {

/// In the order in which a list has them. NFSACL uses the same numbers.
enum class acl_tag : std::uint16_t { owner = 1, user = 2, owning_group = 4, group = 8, mask = 16, other = 32 };

struct acl_entry {
    acl_tag tag = acl_tag::other;
    /// Of a `user` or a `group`.
    std::uint32_t id = 0;
    /// R_OK, W_OK and X_OK.
    std::uint16_t rights = 0;

    auto operator<=>(const acl_entry&) const = default;
};

using posix_acl = std::vector<acl_entry>;

/// A directory's default list is what new files in it inherit.
enum class acl_kind { access, inherited };

/// Empty if the file has none.
posix_acl read_acl(const node& file, acl_kind kind);
/// The list that decides: the file's own, or the three entries that its mode stands for.
posix_acl effective_acl(const node& file);
/// With this thread's rights. An empty list removes the file's.
void write_acl(const node& file, acl_kind kind, const posix_acl& list);
/// Whether a sorted list has each entry that it needs, and none twice.
bool is_valid(const posix_acl& list) noexcept;

}  // namespace nfsd
