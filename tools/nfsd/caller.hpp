#pragma once

#include "node.hpp"

#include <rpcrdma/impersonation.hpp>

#include <boost/container/static_vector.hpp>

namespace nfsd {

inline constexpr std::uint32_t nobody = 65534;

/// Whether this process can take on any user's identity, as root can outside a user namespace.
bool can_act_as_others();

/// A change itself will say that the file system is read-only.
constexpr bool is_allowed(status verdict) noexcept { return verdict == status::ok || verdict == status::rofs; }

/// Who is calling, and what they may do.
///
/// A server that can act as others lets the kernel judge, quotas included. Any other judges by the mode and the ACL,
/// and can do no more than its own user.
class caller {
public:
    /// Without an identity it is nobody.
    caller(const std::optional<rpcrdma::auth_sys>& claimed, bool squashes_root, bool server_acts_as_others,
           bool is_read_only);

    bool operator==(const caller& other) const noexcept;
    friend std::size_t hash_value(const caller& who) noexcept { return who.self_.uid; }
    [[nodiscard]] bool is_root() const noexcept { return self_.uid == 0; }
    /// Whether the export is read-only to the caller's host.
    [[nodiscard]] bool is_read_only() const noexcept { return is_read_only_; }
    /// Root counts as every file's owner, but for a stand-in.
    [[nodiscard]] bool owns(const node& file) const noexcept {
        return !file.is_stand_in() && (is_root() || file.attributes().uid == self_.uid);
    }
    [[nodiscard]] bool is_in(std::uint32_t group) const noexcept;
    /// `rights` are R_OK, W_OK and X_OK. Whether the file system is mounted read-only or noexec does not count.
    [[nodiscard]] bool may(const node& file, int rights) const { return is_allowed(judge(file, rights)); }
    void require_rights(const node& file, int rights) const;
    /// Returns OK, the status with which require_rights() would fail, or ROFS if the kernel would not say.
    [[nodiscard]] status judge(const node& file, int rights) const;
    /// The same with no system call, if the mode alone decides: for the owner and for root.
    [[nodiscard]] std::optional<status> judge_by_mode(const node& file, int rights) const;
    /// Set if what this caller creates belongs to the server's user instead.
    [[nodiscard]] std::optional<owner> as_apparent_owner() const noexcept;

private:
    friend class impersonation;

    /// As many as AUTH_SYS carries (RFC 5531, appendix A).
    static constexpr std::size_t max_groups = 16;

    [[nodiscard]] std::span<const std::uint32_t> groups() const noexcept {
        return many_groups_ ? std::span{*many_groups_} : std::span{groups_.data(), groups_.size()};
    }
    [[nodiscard]] bool acl_allows(const node& file, int rights) const;

    owner self_{nobody, nobody};
    boost::container::static_vector<std::uint32_t, max_groups> groups_;
    /// A principal may have more, which are all here instead. Copying a caller cannot fail.
    std::shared_ptr<const std::vector<std::uint32_t>> many_groups_;
    bool kernel_judges_;
    bool is_read_only_;
};

/// While it lives, this thread's system calls have the caller's rights, if the server can act as others. Never on a
/// network thread: the kernel refuses RDMA commands from a thread whose credentials have changed.
class impersonation {
public:
    explicit impersonation(const caller& who);

private:
    std::optional<rpcrdma::impersonation> acting_;
};

}  // namespace nfsd
