/// SETATTR, and the attributes that a new file is given. Each change is allowed, and has side effects, as it would be
/// for that user locally.

#include "changing.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace nfsd {
namespace {

constexpr std::uint32_t nanoseconds_per_second = 1'000'000'000;

timespec time_for(const nfs3::new_time& wanted) {
    if (const auto* time = wanted.get_if<nfs3::timestamp>()) {
        require(time->nanoseconds < nanoseconds_per_second, status::inval);
        return {time->seconds, time->nanoseconds};
    }
    return {0, wanted.discriminant() == nfs3::time_source::server ? UTIME_NOW : UTIME_OMIT};
}

bool is_given(const timespec& time) noexcept { return time.tv_nsec != UTIME_NOW && time.tv_nsec != UTIME_OMIT; }

/// To the system calls this means "no change", and so it does to Linux's server.
std::optional<std::uint32_t> if_valid(std::optional<std::uint32_t> id) noexcept {
    return id == UINT32_MAX ? std::nullopt : id;
}

void set_owner(const job& task, node& file, std::optional<std::uint32_t> uid, std::optional<std::uint32_t> gid) {
    const owner before{file.attributes().uid, file.attributes().gid};
    const owner after{uid.value_or(before.uid), gid.value_or(before.gid)};
    if (file.has_apparent_owner()) {
        task.store.tree.give_to(file, after);
        task.store.recent.forget(file);
        task.has_changed = true;
        return;
    }
    task.change([&] {
        return ::fchownat(file.get(), "", uid.value_or(-1), gid.value_or(-1), AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW);
    });
}

/// Whoever may write may ask for one time alone to be the present, but the system call allows that only an owner. So
/// this has the server's rights, and a server that is not the owner either sets both.
void set_times(const job& task, const node& file, const std::array<timespec, 2>& times) {
    if (::utimensat(AT_FDCWD, file.path().c_str(), times.data(), 0) != 0) {
        require_or_errno(errno == EPERM && std::ranges::none_of(times, is_given));
        checked(::utimensat(AT_FDCWD, file.path().c_str(), nullptr, 0));
    }
    task.has_changed = true;
}

/// A file does not keep the set-ID bits through a change of owner, even if the same call asks for them.
std::uint32_t mode_after_new_owner(const node& file, std::uint32_t mode) noexcept {
    if (file.is(nfs3::file_type::directory)) { return mode; }
    return mode & ~(S_ISUID | ((mode & S_IXGRP) != 0 ? S_ISGID : 0U));
}

}  // namespace

void apply(const job& task, node& file, const nfs3::new_attributes& wanted) {
    const caller& who = task.who;
    const nfs3::attributes& now = file.attributes();
    const auto uid = if_valid(wanted.uid);
    const auto gid = if_valid(wanted.gid);
    const bool sets_mode = wanted.mode && !file.is(nfs3::file_type::symlink);
    const std::array times{time_for(wanted.accessed), time_for(wanted.modified)};
    const bool sets_time = times[0].tv_nsec != UTIME_OMIT || times[1].tv_nsec != UTIME_OMIT;
    const bool gives_time = is_given(times[0]) || is_given(times[1]);

    require(!file.is_stand_in(), status::acces);
    require(wanted.size.value_or(0) <= INT64_MAX, status::fbig);
    if (sets_time && !gives_time && !who.owns(file)) { who.require_rights(file, W_OK); }
    require(who.owns(file) || (!uid && !gid && !sets_mode && !gives_time), status::perm);
    require(!uid || *uid == now.uid || who.is_root(), status::perm);
    require(!gid || *gid == now.gid || who.is_root() || who.is_in(*gid), status::perm);

    if (wanted.size) {
        const descriptor open = open_for_writing(task, file);
        task.change([&] { return ::ftruncate(open.get(), static_cast<off_t>(*wanted.size)); });
    }
    if (uid || gid) { set_owner(task, file, uid, gid); }
    if (sets_mode) {
        const impersonation as_caller{who};
        file.set_mode(uid || gid ? mode_after_new_owner(file, *wanted.mode) : *wanted.mode);
        task.has_changed = true;
    }
    const bool came_with_size = wanted.size && times[0].tv_nsec == UTIME_OMIT && times[1].tv_nsec == UTIME_NOW;
    if (sets_time && !came_with_size) { set_times(task, file, times); }
}

results_of<nfs3::setattr> set_attributes(const job& task, const nfs3::setattr_args& asked) {
    node file = task.open(asked.object);
    change_of change{task, file};
    require(!asked.if_changed_at || *asked.if_changed_at == file.attributes().changed, status::not_sync);
    apply(task, file, asked.wanted);
    return {status::ok, change.commit()[0]};
}

}  // namespace nfsd
