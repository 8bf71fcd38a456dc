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

/// Asking for what a file has already is no change, and needs no right.
std::optional<std::uint32_t> if_other(std::optional<std::uint32_t> wanted, std::uint32_t present) noexcept {
    return wanted == present ? std::nullopt : wanted;
}

/// Whether that is how a client drops the set-ID bits of a file that it is about to write to.
bool only_drops_set_id(const node& file, std::uint32_t mode) noexcept {
    const std::uint32_t present = file.attributes().mode;
    const std::uint32_t changed = (mode ^ present) & 07777U;
    return changed != 0 && (changed & ~(present & (S_ISUID | S_ISGID))) == 0;
}

void apply_mode(const job& task, const node& file, std::uint32_t mode) {
    if (file.is(nfs3::file_type::symlink)) { return; }
    if (!task.who.owns(file)) { return file.set_mode(mode); }
    const caller::in_person present{task.who};
    file.set_mode(mode);
}

}  // namespace

change_of::change_of(const job& task, node& first, node& second) : task_{task}, files_{&first, &second} {
    auto& mutexes = task.store.change_mutexes;
    const auto [low, high] = std::minmax({first.id().inode % mutexes.size(), second.id().inode % mutexes.size()});
    locks_[0] = std::unique_lock{mutexes[low]};
    if (high != low) { locks_[1] = std::unique_lock{mutexes[high]}; }

    for (std::size_t index = 0; index < files_.size(); ++index) {
        if (index == 0 || &second != &first) { files_[index]->refresh(); }
        const nfs3::attributes& before = files_[index]->attributes();
        changes_[index].before = {before.size, before.modified, before.changed};
    }
}

std::array<nfs3::change, 2> change_of::commit() {
    for (std::size_t index = 0; index < files_.size(); ++index) {
        if (index == 0 || files_[1] != files_[0]) { files_[index]->refresh(); }
        changes_[index].after = task_.attributes_of(*files_[index]);
    }
    locks_ = {};
    task_.store.tree.sync(*files_[0]);
    if (files_[1]->id() != files_[0]->id()) { task_.store.tree.sync(*files_[1]); }
    return changes_;
}

descriptor open_for_writing(const job& task, const node& file) {
    require_regular(file);
    require(task.who.owns(file) || task.who.may(file, W_OK), status::acces);
    return file.open(O_WRONLY);
}

void apply(const job& task, const node& file, const nfs3::new_attributes& wanted) {
    const caller& who = task.who;
    const auto uid = if_other(wanted.uid, file.attributes().uid);
    const auto gid = if_other(wanted.gid, file.attributes().gid);
    std::array times{time_for(wanted.accessed), time_for(wanted.modified)};
    const bool sets_time = times[0].tv_nsec != UTIME_OMIT || times[1].tv_nsec != UTIME_OMIT;

    require(!uid || who.is_root(), status::perm);
    require(!gid || who.is_root() || (who.owns(file) && who.is_in(*gid)), status::perm);
    require(!wanted.mode || who.owns(file) || (only_drops_set_id(file, *wanted.mode) && who.may(file, W_OK)),
            status::perm);
    require(who.owns(file) || (!is_given(times[0]) && !is_given(times[1])), status::perm);
    require(!sets_time || who.owns(file) || who.may(file, W_OK), status::acces);
    require(wanted.size.value_or(0) <= INT64_MAX, status::fbig);

    if (wanted.size) {
        const descriptor open = open_for_writing(task, file);
        const caller::in_person present{who};
        checked(::ftruncate(open.get(), static_cast<off_t>(*wanted.size)));
    }
    // Before the mode, because a new owner clears the set-ID bits.
    if (uid || gid) {
        const caller::in_person present{who};
        checked(::fchownat(file.get(), "", uid.value_or(-1), gid.value_or(-1), AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW));
    }
    if (wanted.mode) { apply_mode(task, file, *wanted.mode); }
    if (sets_time) { checked(::utimensat(AT_FDCWD, file.proc_path().c_str(), times.data(), 0)); }
}

}  // namespace nfsd
