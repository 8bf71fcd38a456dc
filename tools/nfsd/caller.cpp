#include "caller.hpp"

#include "posix_acl.hpp"
#include "tools/common/threads.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace nfsd {
namespace {

using restores = rpcrdma::impersonation::restores;

/// To the system calls this means "no change".
constexpr std::uint32_t no_id = 0xffffffff;

}  // namespace

bool can_act_as_others() {
    bool can = false;
    tools::start_thread([&can] {
        can = ::geteuid() == 0 && !rpcrdma::impersonation{nobody, nobody, {}, restores::user}.error();
    }).join();
    return can;
}

caller::caller(const std::optional<rpcrdma::auth_sys>& claimed, bool squashes_root, bool server_acts_as_others,
               bool is_read_only)
    : kernel_judges_{server_acts_as_others}, is_read_only_{is_read_only} {
    if (!claimed) { return; }
    const auto squashed = [&](std::uint32_t id) { return id == no_id || (id == 0 && squashes_root) ? nobody : id; };
    self_ = {squashed(claimed->uid), squashed(claimed->gid)};
    if (claimed->groups.size() > max_groups) {
        auto all = std::make_shared<std::vector<std::uint32_t>>(claimed->groups.size());
        std::ranges::transform(claimed->groups, all->begin(), squashed);
        many_groups_ = std::move(all);
        return;
    }
    groups_.resize(claimed->groups.size());
    std::ranges::transform(claimed->groups, groups_.begin(), squashed);
}

bool caller::operator==(const caller& other) const noexcept {
    return self_ == other.self_ && std::ranges::equal(groups(), other.groups()) &&
           kernel_judges_ == other.kernel_judges_ && is_read_only_ == other.is_read_only_;
}

bool caller::is_in(std::uint32_t group) const noexcept {
    return group == self_.gid || std::ranges::count(groups(), group) > 0;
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
    const std::error_code error = acting_.emplace(who.self_.uid, who.self_.gid, who.groups(), restores::user).error();
    if (error) { throw failure{error == rpcrdma::errc::out_of_memory ? status_of(ENOMEM) : status::acces}; }
}

}  // namespace nfsd
