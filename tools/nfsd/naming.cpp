/// The procedures that add, remove and move the names of files that exist.

#include "changing.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

namespace nfsd {
namespace {

using nfs3::file_type;

constexpr int to_change = W_OK | X_OK;

void require_removable(const job& task, const node& directory, const node& file) {
    require((directory.attributes().mode & S_ISVTX) == 0 || task.who.owns(directory) || task.who.owns(file),
            status::perm);
}

/// Closes what we hold of a file that has lost a name.
void let_go_of(const job& task, const node& file) noexcept {
    task.store.recent.forget(file);
    if (file.attributes().links == 0) { task.store.disk.forget(file.id()); }
}

nfs3::change_result remove(const job& task, const nfs3::place& where, int flags) {
    const status if_dot_name = where.name == ".." && flags == AT_REMOVEDIR ? status::exist : status::inval;
    node directory = open_parent(task, where, to_change, if_dot_name);
    change_of change{task, directory};
    node file = task.store.tree.look_up(directory, where.name).value();
    require_removable(task, directory, file);
    task.store.tree.unlink(file, directory, where.name, [&] {
        task.change([&] { return ::unlinkat(directory.get(), where.name.c_str(), flags); });
    });
    let_go_of(task, file);
    return {status::ok, change.commit()[0]};
}

}  // namespace

nfs3::change_result remove_file(const job& task, const nfs3::place& where) { return remove(task, where, 0); }

nfs3::change_result remove_directory(const job& task, const nfs3::place& where) {
    return remove(task, where, AT_REMOVEDIR);
}

nfs3::rename_result rename_file(const job& task, const nfs3::rename_args& asked) {
    export_tree& tree = task.store.tree;
    node from = open_parent(task, asked.from, to_change, status::inval);
    node to = open_parent(task, asked.to, to_change, status::inval);
    change_of change{task, from, to};
    node file = tree.look_up(from, asked.from.name).value();
    auto replaced = tree.look_up(to, asked.to.name);
    if (!replaced) { require(replaced.error() == status::noent, replaced.error()); }
    require_removable(task, from, file);
    if (replaced) { require_removable(task, to, *replaced); }
    // Its ".." changes.
    if (file.is(file_type::directory) && from.id() != to.id()) { task.who.require_rights(file, W_OK); }

    const auto rename = [&] {
        task.change([&] { return ::renameat(from.get(), asked.from.name.c_str(), to.get(), asked.to.name.c_str()); });
    };
    tree.move(file, {from.id().inode, asked.from.name}, {to.id().inode, asked.to.name}, replaced ? &*replaced : nullptr,
              rename);
    if (replaced) { let_go_of(task, *replaced); }
    const auto [of_from, of_to] = change.commit();
    return {status::ok, of_from, of_to};
}

nfs3::link_result link_file(const job& task, const nfs3::link_args& asked) {
    node file = task.open(asked.file);
    require(!file.is(file_type::directory), status::isdir);
    node directory = open_parent(task, asked.where, to_change, status::exist);
    // As Linux has it with protected_hardlinks.
    require(task.who.owns(file) || task.who.may(file, R_OK | W_OK), status::perm);
    change_of change{task, directory};
    task.store.tree.link(file, directory, asked.where.name, [&] {
        task.change([&] {
            return ::linkat(AT_FDCWD, file.path().c_str(), directory.get(), asked.where.name.c_str(),
                            AT_SYMLINK_FOLLOW);
        });
    });
    const nfs3::change of_directory = change.commit()[0];
    task.store.disk.sync(file);  // Its count of links has changed.
    return {status::ok, task.attributes_after(file), of_directory};
}

}  // namespace nfsd
