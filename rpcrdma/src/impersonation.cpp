#include "rpcrdma/src/thread_credentials.hpp"

#include <rpcrdma/error.hpp>
#include <rpcrdma/impersonation.hpp>

#include <linux/capability.h>
#include <sys/fsuid.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>

namespace rpcrdma {
namespace {

using detail::no_id;

// setfsuid() and setfsgid() report no failure, but each returns what the thread had before.

std::uint32_t swap_fsuid(std::uint32_t uid) noexcept { return static_cast<std::uint32_t>(::setfsuid(uid)); }
std::uint32_t swap_fsgid(std::uint32_t gid) noexcept { return static_cast<std::uint32_t>(::setfsgid(gid)); }

/// This passes quotas and reserved blocks by, and setfsuid() does not take it away.
constexpr std::uint32_t quota_exemption = CAP_TO_MASK(CAP_SYS_RESOURCE);
/// setfsuid() takes these away only from root.
constexpr std::uint32_t file_capabilities =
    CAP_TO_MASK(CAP_CHOWN) | CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_DAC_READ_SEARCH) |
    CAP_TO_MASK(CAP_FOWNER) | CAP_TO_MASK(CAP_FSETID) | CAP_TO_MASK(CAP_LINUX_IMMUTABLE) | CAP_TO_MASK(CAP_MKNOD);

/// The first 32 capabilities of this thread.
class capabilities {
public:
    capabilities() noexcept : is_known_{::syscall(SYS_capget, &header_, sets_.data()) == 0} {}

    [[nodiscard]] std::uint32_t effective() const noexcept { return sets_[0].effective; }
    /// Of those in `mask`, makes the `wanted` ones effective as far as they are permitted, and no others.
    bool set(std::uint32_t mask, std::uint32_t wanted) noexcept {
        sets_[0].effective = (sets_[0].effective & ~mask) | (sets_[0].permitted & mask & wanted);
        return is_known_ && ::syscall(SYS_capset, &header_, sets_.data()) == 0;
    }

private:
    __user_cap_header_struct header_{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets_{};
    bool is_known_;
};

/// What the thread is known to have kept from its last impersonation. This has no destructor, because glibc aborts if
/// it has no memory to register one for a thread.
struct kept_credentials {
    std::uint32_t gid = no_id;
    std::array<std::uint32_t, 16> groups{};
    std::size_t group_count = 0;
    std::optional<bool> is_exempt;
};
static_assert(std::is_trivially_destructible_v<kept_credentials>);
thread_local kept_credentials kept;

bool take_groups(std::uint32_t gid, std::span<const std::uint32_t> groups) noexcept {
    if (kept.gid == gid && std::ranges::equal(std::span{kept.groups}.first(kept.group_count), groups)) { return true; }
    kept.gid = no_id;
    if (!detail::set_thread_groups(groups)) { return false; }
    swap_fsgid(gid);
    if (swap_fsgid(no_id) != gid) { return false; }
    if (groups.size() <= kept.groups.size()) {
        std::ranges::copy(groups, kept.groups.begin());
        kept.group_count = groups.size();
        kept.gid = gid;
    }
    return true;
}

}  // namespace

impersonation::impersonation(std::uint32_t uid, std::uint32_t gid, std::span<const std::uint32_t> groups,
                             restores at_end)
    : at_end_{at_end} {
    if (at_end == restores::everything) {
        own_groups_.resize(static_cast<std::size_t>(::getgroups(0, nullptr)));
        own_groups_.resize(static_cast<std::size_t>(
            std::max(::getgroups(static_cast<int>(own_groups_.size()), own_groups_.data()), 0)));
        own_gid_ = swap_fsgid(no_id);
        own_capabilities_ = capabilities{}.effective();
        kept = {};
    }
    errno = 0;  // setfsuid() and setfsgid() leave it alone.
    if (!take(uid, gid, groups)) { error_ = errno == ENOMEM ? errc::out_of_memory : errc::identity_refused; }
}

impersonation::~impersonation() {
    const int before = errno;
    if (has_switched_) { swap_fsuid(own_uid_); }
    if (at_end_ == restores::everything) {
        swap_fsgid(own_gid_);
        detail::set_thread_groups(own_groups_);
        capabilities{}.set(quota_exemption | file_capabilities, own_capabilities_);
        kept = {};
    }
    errno = before;
}

bool impersonation::take(std::uint32_t uid, std::uint32_t gid, std::span<const std::uint32_t> groups) noexcept {
    if (uid == no_id || gid == no_id || !take_groups(gid, groups)) { return false; }
    const bool is_root = uid == 0;
    if (kept.is_exempt != is_root) {
        if (!capabilities{}.set(quota_exemption, is_root ? quota_exemption : 0)) { return false; }
        kept.is_exempt = is_root;
    }
    own_uid_ = swap_fsuid(uid);
    has_switched_ = own_uid_ != uid;
    if (has_switched_ && swap_fsuid(no_id) != uid) { return false; }
    return is_root || own_uid_ == 0 || capabilities{}.set(file_capabilities, 0);
}

}  // namespace rpcrdma
