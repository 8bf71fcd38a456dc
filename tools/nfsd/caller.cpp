#include "caller.hpp"

#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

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

}  // namespace

bool can_act_as_others() {
    bool can = false;
    std::jthread{[&can] {
        can = ::geteuid() == 0 && set_own_groups({}) && set_own_gid(nobody) && set_own_uid(nobody);
    }}.join();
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

caller::in_person::in_person(const caller& who) {
    if (!who.kernel_judges_) { return; }
    // The groups stay as they are afterwards: they mean nothing to root, and the next caller may have the same.
    thread_local std::optional<std::pair<std::uint32_t, std::vector<std::uint32_t>>> groups_taken;
    if (!groups_taken || groups_taken->first != who.self_.gid || groups_taken->second != who.groups_) {
        groups_taken.reset();
        require(set_own_groups(who.groups_) && set_own_gid(who.self_.gid), status::acces);
        groups_taken.emplace(who.self_.gid, who.groups_);
    }
    if (who.is_root()) { return; }
    require(set_own_uid(who.self_.uid), status::acces);
    switched_ = true;
}

caller::in_person::~in_person() {
    const int before = errno;
    if (switched_) { ::setfsuid(0); }
    errno = before;
}

bool caller::is_in(std::uint32_t group) const noexcept {
    return group == self_.gid || std::ranges::count(groups_, group) > 0;
}

bool caller::may(const node& file, int rights) const {
    if (!kernel_judges_ && !mode_allows(file, rights)) { return false; }
    const in_person present{*this};
    if (::syscall(SYS_faccessat2, file.get(), "", rights, AT_EACCESS | AT_EMPTY_PATH) == 0) { return true; }
    // What is wrong with a read-only file system is better said by the change itself.
    return errno == EROFS;
}

std::optional<owner> caller::as_borrower() const noexcept {
    return kernel_judges_ || is_root() || self_.uid == ::geteuid() ? std::nullopt : std::optional{self_};
}

bool caller::mode_allows(const node& file, int rights) const noexcept {
    if (is_root()) { return true; }
    std::uint32_t mode = file.attributes().mode;
    if (owns(file)) {
        mode >>= 6U;
    } else if (is_in(file.attributes().gid)) {
        mode >>= 3U;
    }
    return (static_cast<std::uint32_t>(rights) & ~mode) == 0;
}

}  // namespace nfsd
