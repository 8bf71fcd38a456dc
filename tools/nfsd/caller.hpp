#pragma once

#include "node.hpp"

#include <rpcrdma/auth.hpp>

#include <vector>

namespace nfsd {

inline constexpr std::uint32_t nobody = 65534;

/// Whether this process can take on any user's identity, as root can outside a user namespace.
bool can_act_as_others();

/// Who is calling, and what they may do.
///
/// A server that can act as others lets the kernel judge, ACLs and quotas included. Any other judges by the mode, and
/// can do no more than its own user.
class caller {
public:
    /// Without an identity it is nobody.
    caller(const std::optional<rpcrdma::auth_sys>& claimed, bool squashes_root, bool server_acts_as_others);

    /// While it lives, this thread's system calls have the caller's rights, if the server can act as others.
    /// Never on a network thread: the kernel refuses RDMA commands from a thread whose credentials have changed.
    class in_person {
    public:
        explicit in_person(const caller& who);
        in_person(const in_person&) = delete;
        in_person& operator=(const in_person&) = delete;
        ~in_person();

    private:
        bool switched_ = false;
    };

    bool operator==(const caller&) const = default;
    [[nodiscard]] bool is_root() const noexcept { return self_.uid == 0; }
    /// Root counts as every file's owner.
    [[nodiscard]] bool owns(const node& file) const noexcept { return is_root() || file.attributes().uid == self_.uid; }
    [[nodiscard]] bool is_in(std::uint32_t group) const noexcept;
    /// `rights` are R_OK, W_OK and X_OK.
    [[nodiscard]] bool may(const node& file, int rights) const;
    void require_rights(const node& file, int rights) const { require(may(file, rights), status::acces); }
    /// Set if what this caller creates belongs to the server's user instead.
    [[nodiscard]] std::optional<owner> as_borrower() const noexcept;

private:
    [[nodiscard]] bool mode_allows(const node& file, int rights) const noexcept;

    owner self_{nobody, nobody};
    std::vector<std::uint32_t> groups_;
    bool kernel_judges_;
};

}  // namespace nfsd
