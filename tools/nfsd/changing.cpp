#include "changing.hpp"

#include "directory_reader.hpp"

#include <fcntl.h>

namespace nfsd {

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
    const std::array<nfs3::change, 2> changes = end();
    const std::size_t distinct = files_[1]->id() != files_[0]->id() ? 2 : 1;
    for (const node* file : std::span{files_}.first(distinct)) {
        task_.store.tree.on_changed(*file);
        task_.store.disk.sync(*file);
    }
    return changes;
}

std::array<nfs3::change, 2> change_of::end() noexcept {
    changes_[0].after = task_.attributes_after(*files_[0]);
    changes_[1].after = files_[1] == files_[0] ? changes_[0].after : task_.attributes_after(*files_[1]);
    locks_ = {};
    return changes_;
}

descriptor open_for_writing(const job& task, const node& file) {
    require_regular(file);
    if (!task.who.owns(file)) { task.who.require_rights(file, W_OK); }
    descriptor open = file.open(O_WRONLY);
    task.store.tree.on_changed(file);  // Opening it so has copied it up.
    return open;
}

node open_parent(const job& task, const nfs3::place& where, int rights, status if_dot_name) {
    node directory = task.open_directory(where.directory, rights);
    check_name(where.name);
    require(!is_dot_name(where.name), if_dot_name);
    return directory;
}

}  // namespace nfsd
