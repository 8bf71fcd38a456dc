#pragma once

#include <rpcrdma/auth.hpp>

#include <cstdint>
#include <span>
#include <system_error>
#include <vector>

namespace rpcrdma {

/// While it lives, the file system calls of this thread, and of no other, have one user's rights and quotas.
///
/// Never make one on a thread that runs a client or a server: the kernel refuses RDMA commands from a thread whose
/// credentials have changed. It squashes nobody, so map a client's root first. It ends on the thread that made it.
class RPCRDMA_API impersonation {
public:
    /// What the end restores.
    enum class restores : std::uint8_t {
        everything,
        /// The groups stay, which saves most of the system calls if the next caller has the same. This is for a worker
        /// of root's that creates nothing as itself, and changes its credentials in no other way.
        user
    };

    /// Check error() afterwards. It may throw std::bad_alloc.
    impersonation(std::uint32_t uid, std::uint32_t gid, std::span<const std::uint32_t> groups,
                  restores at_end = restores::everything);
    explicit impersonation(const auth_sys& caller) : impersonation{caller.uid, caller.gid, caller.groups} {}
    impersonation(const impersonation&) = delete;
    impersonation& operator=(const impersonation&) = delete;
    /// Leaves `errno` alone.
    ~impersonation();

    /// Returns errc::identity_refused or errc::out_of_memory if the thread does not have the user's rights. Do nothing
    /// for the caller then.
    [[nodiscard]] std::error_code error() const noexcept { return error_; }

private:
    [[nodiscard]] bool take(std::uint32_t uid, std::uint32_t gid, std::span<const std::uint32_t> groups) noexcept;

    restores at_end_;
    std::error_code error_;
    bool has_switched_ = false;
    std::uint32_t own_uid_ = 0;
    std::uint32_t own_gid_ = 0;
    std::vector<std::uint32_t> own_groups_;
    std::uint32_t own_capabilities_ = 0;
};

}  // namespace rpcrdma
