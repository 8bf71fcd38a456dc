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
    /// Only the disk can make this fail.
    [[nodiscard]] std::array<nfs3::change, 2> commit();
    /// In place of that, if there was nothing to change.
    [[nodiscard]] std::array<nfs3::change, 2> end() noexcept;

private:
    const job& task_;
    std::array<node*, 2> files_;
    std::array<std::unique_lock<std::mutex>, 2> locks_;
    std::array<nfs3::change, 2> changes_;
};

/// Fails unless the caller may write to the data of `file`.
descriptor open_for_writing(const job& task, const node& file);

/// The directory of a name that is to be changed, in which the caller must have those rights.
node open_parent(const job& task, const nfs3::place& where, int rights, status if_dot_name);

/// Checks all of `wanted` against the caller's rights, and then applies it. The node needs a refresh afterwards.
void apply(const job& task, node& file, const nfs3::new_attributes& wanted);

}  // namespace nfsd
