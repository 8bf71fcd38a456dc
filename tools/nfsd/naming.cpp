/// The procedures that add, remove and move the names in directories.

#include "changing.hpp"
#include "directory_reader.hpp"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include <climits>
#include <cstdio>

namespace nfsd {
namespace {

using created = results_of<nfs3::create>;
using nfs3::file_type;

/// Until its own mode is set, a new file is closed to all others.
constexpr mode_t private_file = 0600;
constexpr mode_t private_directory = 0700;
/// Those that a directory is made with, so that it inherits the set-group-ID bit from its parent.
constexpr mode_t creation_bits = 01777;

node open_parent(const job& task, const nfs3::place& where, status if_dot_name) {
    node directory = task.open_directory(where.directory, W_OK | X_OK);
    check_name(where.name);
    require(!is_dot_name(where.name), if_dot_name);
    return directory;
}

node child_of(const job& task, const node& directory, const std::string& name) {
    return task.store.tree.look_up(directory, name).value();
}

void require_removable(const job& task, const node& directory, const node& file) {
    require((directory.attributes().mode & S_ISVTX) == 0 || task.who.owns(directory) || task.who.owns(file),
            status::perm);
}

/// Leaves of `wanted` what creating the file has not seen to, and what its creator may ask for.
nfs3::new_attributes still_to_set(const caller& who, const node& file, nfs3::new_attributes wanted) {
    if (!who.is_root()) { wanted.uid.reset(); }
    if (wanted.gid && !who.is_root() && !who.is_in(*wanted.gid)) { wanted.gid.reset(); }
    if (file.is_lent()) { wanted.gid.reset(); }
    if (!file.is(file_type::regular) || wanted.size == 0) { wanted.size.reset(); }
    if (file.is(file_type::directory) || (wanted.mode.value_or(0) & (S_ISUID | S_ISGID)) == 0) { wanted.mode.reset(); }
    return wanted;
}

created describe(const job& task, node& file, const nfs3::change& of_directory) {
    file.refresh();
    return {status::ok, nfs3::create_ok{task.store.tree.handle_of(file), task.attributes_of(file), of_directory}};
}

/// `make` is a system call that takes the directory and the name. If the name exists, `if_there` gets its file.
created create(const job& task, const nfs3::place& where, const nfs3::new_attributes& wanted,
               const std::function<int(int, const char*)>& make,
               const std::function<void(const node&)>& if_there = {}) {
    node directory = open_parent(task, where, status::exist);
    change_of change{task, directory};
    const bool is_new = [&] {
        const caller::in_person present{task.who};
        return make(directory.get(), where.name.c_str()) == 0;
    }();
    if (!is_new) { require(errno == EEXIST && if_there, status_of(errno)); }

    node file = child_of(task, directory, where.name);
    if (is_new) {
        if (const auto borrower = task.who.as_borrower()) { task.store.tree.lend(file, *borrower); }
        apply(task, file, still_to_set(task.who, file, wanted));
    } else {
        if_there(file);
    }
    const nfs3::change of_directory = change.commit()[0];
    task.store.tree.sync(file);
    return describe(task, file, of_directory);
}

auto make_node(mode_t type, const nfs3::new_attributes& wanted, dev_t device = 0) {
    return [=, mode = wanted.mode.value_or(private_file) & creation_bits](int directory, const char* name) {
        return ::mknodat(directory, name, type | mode, device);
    };
}

/// An exclusive CREATE keeps its verifier in the file's times, until the client sets those (RFC 1813, section 3.3.8).
/// Some file systems hold only 31 bits of each.
std::pair<nfs3::timestamp, nfs3::timestamp> times_for(const nfs3::verifier& verifier) noexcept {
    const auto half = [&](std::size_t at) {
        return nfs3::timestamp{rpcrdma::xdr::load<std::uint32_t>(&verifier[at]) & INT32_MAX, 0};
    };
    return {half(0), half(4)};
}

nfs3::change_result remove(const job& task, const nfs3::place& where, int flags) {
    node directory =
        open_parent(task, where, where.name == ".." && flags == AT_REMOVEDIR ? status::exist : status::inval);
    change_of change{task, directory};
    node file = child_of(task, directory, where.name);
    require_removable(task, directory, file);
    {
        const caller::in_person present{task.who};
        checked(::unlinkat(directory.get(), where.name.c_str(), flags));
    }
    task.store.tree.on_unlinked(file);
    task.store.recent.forget(file);
    return {status::ok, change.commit()[0]};
}

}  // namespace

created create_file(const job& task, const nfs3::create_args& asked) {
    if (const auto* verifier = asked.how.get_if<nfs3::verifier>()) {
        const auto times = times_for(*verifier);
        const nfs3::new_attributes marked{.accessed = {nfs3::time_source::client, times.first},
                                          .modified = {nfs3::time_source::client, times.second}};
        return create(task, asked.where, marked, make_node(S_IFREG, marked), [&](const node& file) {
            const nfs3::attributes& there = file.attributes();
            require(file.is(file_type::regular) && there.size == 0 &&
                        std::pair{there.accessed, there.modified} == times,
                    status::exist);
        });
    }
    const nfs3::new_attributes& wanted = *asked.how.get_if<nfs3::new_attributes>();
    return create(task, asked.where, wanted, make_node(S_IFREG, wanted), [&](const node& file) {
        require(asked.how.discriminant() == nfs3::create_mode::unchecked && file.is(file_type::regular), status::exist);
        // As with open(), the file keeps all but its data.
        if (wanted.size == 0) {
            task.who.require_rights(file, W_OK);
            apply(task, file, {.size = 0});
        }
    });
}

created create_directory(const job& task, const nfs3::mkdir_args& asked) {
    return create(task, asked.where, asked.wanted, [&](int directory, const char* name) {
        return ::mkdirat(directory, name, asked.wanted.mode.value_or(private_directory) & creation_bits);
    });
}

created create_symlink(const job& task, const nfs3::symlink_args& asked) {
    require(asked.text.size() < PATH_MAX, status::nametoolong);
    require(!asked.text.empty() && asked.text.find('\0') == std::string::npos, status::inval);
    return create(task, asked.where, asked.wanted,
                  [&](int directory, const char* name) { return ::symlinkat(asked.text.c_str(), directory, name); });
}

created create_special(const job& task, const nfs3::mknod_args& asked) {
    const file_type type = asked.what.discriminant();
    if (const auto* device = asked.what.get_if<nfs3::new_device>()) {
        require(task.who.is_root(), status::perm);
        const dev_t number = makedev(device->number.major_number, device->number.minor_number);
        return create(task, asked.where, device->wanted,
                      make_node(type == file_type::block ? S_IFBLK : S_IFCHR, device->wanted, number));
    }
    const auto* wanted = asked.what.get_if<nfs3::new_attributes>();
    require(wanted != nullptr, status::badtype);
    return create(task, asked.where, *wanted, make_node(type == file_type::fifo ? S_IFIFO : S_IFSOCK, *wanted));
}

nfs3::change_result remove_file(const job& task, const nfs3::place& where) { return remove(task, where, 0); }

nfs3::change_result remove_directory(const job& task, const nfs3::place& where) {
    return remove(task, where, AT_REMOVEDIR);
}

nfs3::rename_result rename_file(const job& task, const nfs3::rename_args& asked) {
    export_tree& tree = task.store.tree;
    node from = open_parent(task, asked.from, status::inval);
    node to = open_parent(task, asked.to, status::inval);
    change_of change{task, from, to};
    const node file = child_of(task, from, asked.from.name);
    auto replaced = tree.look_up(to, asked.to.name);
    require_removable(task, from, file);
    if (replaced) { require_removable(task, to, *replaced); }
    // Its ".." changes.
    if (file.is(file_type::directory) && from.id() != to.id()) { task.who.require_rights(file, W_OK); }

    tree.move(file, to, asked.to.name, [&] {
        const caller::in_person present{task.who};
        checked(::renameat(from.get(), asked.from.name.c_str(), to.get(), asked.to.name.c_str()));
    });
    if (replaced) {
        tree.on_unlinked(*replaced);
        task.store.recent.forget(*replaced);
    }
    const auto [of_from, of_to] = change.commit();
    return {status::ok, of_from, of_to};
}

nfs3::link_result link_file(const job& task, const nfs3::link_args& asked) {
    node file = task.open(asked.file);
    require(!file.is(file_type::directory), status::isdir);
    // As Linux has it with protected_hardlinks.
    require(task.who.owns(file) || task.who.may(file, R_OK | W_OK), status::perm);
    node directory = open_parent(task, asked.where, status::exist);
    change_of change{task, directory};
    {
        const caller::in_person present{task.who};
        checked(
            ::linkat(AT_FDCWD, file.proc_path().c_str(), directory.get(), asked.where.name.c_str(), AT_SYMLINK_FOLLOW));
    }
    task.store.tree.on_linked(file, directory, asked.where.name);
    file.refresh();
    return {status::ok, task.attributes_of(file), change.commit()[0]};
}

}  // namespace nfsd
