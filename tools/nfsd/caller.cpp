#include "caller.hpp"

#include "posix_acl.hpp"
#include "tools/common/threads.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace nfsd {
namespace {

/// To the system calls this means "no change".
constexpr std::uint32_t no_id = 0xffffffff;

/// The C library would set them for every thread.
bool set_own_groups(std::span<const std::uint32_t> groups) noexcept {
    return ::syscall(SYS_setgroups, groups.size(), groups.data()) == 0;
}

// These two report no failure, but each returns what it had before.

bool set_own_uid(std::uint32_t uid) noexcept {
    ::setfsuid(uid);
    return static_cast<std::uint32_t>(::setfsuid(no_id)) == uid;
}

bool set_own_gid(std::uint32_t gid) noexcept {
    ::setfsgid(gid);
    return static_cast<std::uint32_t>(::setfsgid(no_id)) == gid;
}

/// CAP_SYS_RESOURCE passes quotas and reserved blocks by, and setfsuid() does not take it away.
bool set_quota_exemption(bool is_exempt) noexcept {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
    if (::syscall(SYS_capget, &header, sets.data()) != 0) { return false; }
    constexpr std::uint32_t bit = CAP_TO_MASK(CAP_SYS_RESOURCE);
    sets[0].effective = (sets[0].effective & ~bit) | (is_exempt ? sets[0].permitted & bit : 0);
    return ::syscall(SYS_capset, &header, sets.data()) == 0;
}

/// What a thread keeps between impersonations: it means nothing to root, and the next caller may have the same. This
/// has no destructor, because glibc aborts if it has no memory to register one for a thread.
struct lasting_credentials {
    std::uint32_t gid = no_id;
    std::array<std::uint32_t, 16> groups{};
    std::size_t group_count = 0;
    std::optional<bool> is_exempt;
};
static_assert(std::is_trivially_destructible_v<lasting_credentials>);
thread_local lasting_credentials taken;

/// An id that this user namespace lacks is refused. All else that can go wrong is a lack of memory.
void require_taken(bool is_taken) {
    require_or_errno(is_taken || errno != ENOMEM);
    require(is_taken, status::acces);
}

}  // namespace

bool can_act_as_others() {
    bool can = false;
    tools::start_thread([&can] {
        can = ::geteuid() == 0 && set_own_groups({}) && set_own_gid(nobody) && set_own_uid(nobody);
    }).join();
    return can;
}

caller::caller(const std::optional<rpcrdma::auth_sys>& claimed, bool squashes_root, bool server_acts_as_others)
    : kernel_judges_{server_acts_as_others} {
    if (!claimed) { return; }
    const auto squashed = [&](std::uint32_t id) { return id == no_id || (id == 0 && squashes_root) ? nobody : id; };
    self_ = {squashed(claimed->uid), squashed(claimed->gid)};
    groups_.resize(claimed->groups.size());
    std::ranges::transform(claimed->groups, groups_.begin(), squashed);
}

bool caller::is_in(std::uint32_t group) const noexcept {
    return group == self_.gid || std::ranges::count(groups_, group) > 0;
}

void caller::require_rights(const node& file, int rights) const {
    const status verdict = judge(file, rights);
    require(is_allowed(verdict), verdict);
}

std::optional<owner> caller::as_apparent_owner() const noexcept {
    return kernel_judges_ || is_root() || self_.uid == ::geteuid() ? std::nullopt : std::optional{self_};
}

status caller::judge(const node& file, int rights) const {
    const auto by_acl = [&] { return acl_allows(file, rights) ? status::ok : status::acces; };
    if (file.is_stand_in()) { return (rights & W_OK) == 0 ? by_acl() : status::acces; }
    if (!kernel_judges_ && !acl_allows(file, rights)) { return status::acces; }

    const impersonation as_caller{*this};
    if (::syscall(SYS_faccessat2, file.get(), "", rights, AT_EACCESS | AT_EMPTY_PATH) == 0) { return status::ok; }
    const int error = errno;
    require(status_of(error) != status::jukebox, status::jukebox);
    if (error == EROFS) { return status::rofs; }
    // A noexec mount speaks for this host alone, but makes the kernel refuse before it has looked at the file.
    if (error == EACCES && rights == X_OK && file.is(nfs3::file_type::regular)) { return by_acl(); }
    return error == EPERM ? status::perm : status::acces;
}

std::optional<status> caller::judge_by_mode(const node& file, int rights) const {
    static const uid_t server = ::geteuid();
    const nfs3::attributes& its = file.attributes();
    const bool is_servers = file.has_apparent_owner() || its.uid == server;
    const bool server_may = kernel_judges_ || (is_servers && (static_cast<unsigned>(rights) & ~(its.mode >> 6U)) == 0);
    if (!owns(file) || !server_may || file.is_immutable()) { return std::nullopt; }
    return acl_allows(file, rights) ? status::ok : status::acces;
}

/// The access check algorithm of acl(5).
bool caller::acl_allows(const node& file, int rights) const {
    const nfs3::attributes& its = file.attributes();
    const auto covers = [rights](unsigned granted) { return (static_cast<unsigned>(rights) & ~granted) == 0; };
    if (is_root()) { return (rights & X_OK) == 0 || file.is(nfs3::file_type::directory) || (its.mode & 0111U) != 0; }
    if (its.uid == self_.uid) { return covers(its.mode >> 6U); }

    const unsigned mask = its.mode >> 3U;
    bool is_in_a_group = false;
    for (const acl_entry& entry : effective_acl(file)) {
        if (entry.tag == acl_tag::user && entry.id == self_.uid) { return covers(entry.rights & mask); }
        if ((entry.tag == acl_tag::owning_group && is_in(its.gid)) ||
            (entry.tag == acl_tag::group && is_in(entry.id))) {
            if (covers(entry.rights & mask)) { return true; }
            is_in_a_group = true;
        }
    }
    return !is_in_a_group && covers(its.mode);
}

impersonation::impersonation(const caller& who) {
    if (!who.kernel_judges_) { return; }
    errno = 0;  // setfsuid() and setfsgid() leave it alone.
    const std::span groups{who.groups_.data(), who.groups_.size()};
    if (taken.gid != who.self_.gid || !std::ranges::equal(std::span{taken.groups}.first(taken.group_count), groups)) {
        taken.gid = no_id;
        require_taken(set_own_groups(groups) && set_own_gid(who.self_.gid));
        std::ranges::copy(groups, taken.groups.begin());
        taken.group_count = groups.size();
        taken.gid = who.self_.gid;
    }
    if (taken.is_exempt != who.is_root()) {
        require_taken(set_quota_exemption(who.is_root()));
        taken.is_exempt = who.is_root();
    }
    if (who.is_root()) { return; }
    require_taken(set_own_uid(who.self_.uid));
    switched_ = true;
}

impersonation::~impersonation() {
    const int before = errno;
    if (switched_) { ::setfsuid(0); }
    errno = before;
}

}  // namespace nfsd
