#include "procedures.hpp"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace nfsd {

sighting job::see(const nfs3::handle& handle) const {
    const auto look = [&] { return std::make_shared<const node>(open(handle)); };
    return shared != nullptr ? shared->get(store.tree.id_of(handle), {}, call.arrived_by(), look)
                             : sighting{{}, look()};
}

/// A client keeps the answer for as long as the directory has those attributes, so it must not be older than they are.
sighting job::see(const sighting& directory, const std::string& name) const {
    check_name(name);
    const auto look = [&]() -> sighting::outcome {
        export_tree::found_node found = store.tree.look_up(directory.file(), name, waits);
        if (!found) { return found.error(); }
        return std::make_shared<const node>(std::move(*found));
    };
    return shared != nullptr ? shared->get(directory.file().id(), name, directory.began, look) : sighting{{}, look()};
}

status job::judge(const node& file, int rights) const {
    if (!store.tree.system().answers_from_memory) { return who.judge(file, rights); }
    if (waits == waiting::never) {
        if (const auto plain = who.judge_by_mode(file, rights)) { return *plain; }
    }
    const status verdict =
        store.verdicts.get({file.id(), who, rights}, file, waits, [&] { return who.judge(file, rights); });
    if (verdict == status::rofs && !is_read_only()) { require_leave_to_wait(waits); }
    return verdict;
}

/// Some file systems take locks for statfs(), so that is asked last.
bool job::is_read_only() const {
    const int root = store.tree.root_descriptor();
    if (who.is_read_only()) { return true; }
    if (::syscall(SYS_faccessat2, root, "", W_OK, AT_EACCESS | AT_EMPTY_PATH) == 0) { return false; }
    if (errno == EROFS) { return true; }
    require_leave_to_wait(waits);
    struct statvfs space{};
    checked(::fstatvfs(root, &space));
    return (space.f_flag & ST_RDONLY) != 0;
}

void job::require_directory(const node& directory, int rights) const {
    require(directory.is(nfs3::file_type::directory), status::notdir);
    const status verdict = judge(directory, rights);
    require(is_allowed(verdict), verdict);
}

node job::open_directory(const nfs3::handle& handle, int rights) const {
    node directory = open(handle);
    require_directory(directory, rights);
    return directory;
}

}  // namespace nfsd
