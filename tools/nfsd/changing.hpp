#pragma once
/// What the procedures that change something have in common.

#include "procedures.hpp"

namespace nfsd {

/// One change to a file, or to two directories, with their attributes before and after it (RFC 1813, section 2.6).
class change_of {
public:
    change_of(const job& task, node& first) : change_of{task, first, first} {}
    change_of(const job& task, node& first, node& second);

    /// Puts it on the disk, as every change but an unstable WRITE must be before its reply (RFC 1813, section 4.7).
    [[nodiscard]] std::array<nfs3::change, 2> commit();

private:
    const job& task_;
    std::array<node*, 2> files_;
    std::array<std::unique_lock<std::mutex>, 2> locks_;
    std::array<nfs3::change, 2> changes_;
};

/// Fails unless the caller may write to the data of `file`.
descriptor open_for_writing(const job& task, const node& file);

/// Checks all of `wanted` against the caller's rights, and then applies it. Leaves the node's attributes as they were.
void apply(const job& task, const node& file, const nfs3::new_attributes& wanted);

}  // namespace nfsd
