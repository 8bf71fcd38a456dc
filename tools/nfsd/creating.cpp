/// The procedures that make a file.

#include "changing.hpp"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <climits>

namespace nfsd {
namespace {

using created = results_of<nfs3::create>;
using nfs3::file_type;

/// Until its own mode is set, a new file is closed to all others.
constexpr mode_t private_file = 0600;
constexpr mode_t private_directory = 0700;
constexpr mode_t set_id_bits = S_ISUID | S_ISGID;

/// One name to make, and how.
struct creation {
    const nfs3::place& where;
    file_type type;
    nfs3::new_attributes wanted;
    /// A system call, which takes the directory, the name and the mode.
    std::function<int(int, const char*, mode_t)> make;
    /// Gets the file if the name exists. Without it, that is an error.
    std::function<void(node&)> if_there = {};
};

/// The kernel narrows it by a default ACL, and sees to the set-group-ID bit.
mode_t mode_for(const caller& who, const creation& asked) noexcept {
    const mode_t mode =
        asked.wanted.mode.value_or(asked.type == file_type::directory ? private_directory : private_file);
    // The file will be the server's, whose rights nobody else may hand out.
    return mode & ALLPERMS & (who.as_apparent_owner() ? ~set_id_bits : ALLPERMS);
}

/// Gives a new file what making it has not seen to. As on Linux's server, only root chooses an owner or a group.
void complete(const job& task, const node& directory, node& file, nfs3::new_attributes wanted) {
    if (auto apparent = task.who.as_apparent_owner()) {
        if ((directory.attributes().mode & S_ISGID) != 0) { apparent->gid = directory.attributes().gid; }
        task.store.tree.give_to(file, *apparent);
    }
    if (!task.who.is_root()) {
        wanted.uid.reset();
        wanted.gid.reset();
    }
    if (!file.is(file_type::regular) || wanted.size == 0) { wanted.size.reset(); }
    wanted.mode.reset();
    apply(task, file, wanted);
}

/// If a shortage keeps the file from being completed, it is removed again, so that the client can try again.
node make_file(const job& task, const node& directory, const creation& asked) {
    const char* name = asked.where.name.c_str();
    const auto undo = [&] {
        task.has_changed =
            ::unlinkat(directory.get(), name, asked.type == file_type::directory ? AT_REMOVEDIR : 0) != 0;
    };
    require(!task.who.is_read_only(), status::rofs);
    task.who.require_rights(directory, W_OK | X_OK);
    task.change([&] { return asked.make(directory.get(), name, mode_for(task.who, asked)); });
    try {
        node file = task.store.tree.look_up(directory, asked.where.name).value();
        complete(task, directory, file, asked.wanted);
        return file;
    } catch (const std::exception& thrown) {
        if (status_of(thrown) == status::jukebox) { undo(); }
        throw;
    }
}

created describe(const job& task, node& file, const nfs3::change& of_directory) {
    nfs3::create_ok made{.of_object = task.attributes_after(file), .of_directory = of_directory};
    attempt([&] { made.object = task.store.tree.handle_of(file); });  // Without it the client looks the name up.
    return {status::ok, std::move(made)};
}

/// A file that is there already takes no right to change the directory: a client opens it so, with O_CREAT.
created create(const job& task, const creation& asked) {
    node directory = open_parent(task, asked.where, X_OK, status::exist);
    change_of change{task, directory};
    if (asked.if_there) {
        auto there = task.store.tree.look_up(directory, asked.where.name);
        if (there) {
            const nfs3::change unchanged = change.end()[0];
            asked.if_there(*there);
            return describe(task, *there, unchanged);
        }
        require(there.error() == status::noent, there.error());
    }
    node file = make_file(task, directory, asked);
    const nfs3::change of_directory = change.commit()[0];
    task.store.disk.sync(file);
    return describe(task, file, of_directory);
}

auto make_node(mode_t type, dev_t device = 0) {
    return
        [=](int directory, const char* name, mode_t mode) { return ::mknodat(directory, name, type | mode, device); };
}

/// An exclusive CREATE keeps its verifier in the file's times, until the client sets those (RFC 1813, section 3.3.8).
/// Some file systems hold only 31 bits of each.
created create_exclusively(const job& task, const nfs3::place& where, const nfs3::verifier& verifier) {
    const auto half = [&](std::size_t at) {
        return nfs3::timestamp{rpcrdma::xdr::load<std::uint32_t>(&verifier[at]) & INT32_MAX, 0};
    };
    const auto if_there = [&](const node& file) {
        const nfs3::attributes& there = file.attributes();
        require(file.is(file_type::regular) && there.size == 0 && there.accessed == half(0) &&
                    there.modified == half(4),
                status::exist);
        task.store.disk.sync(file);  // The server that made it may have died before it did.
    };
    const nfs3::new_attributes marked{.accessed = {nfs3::time_source::client, half(0)},
                                      .modified = {nfs3::time_source::client, half(4)}};
    return create(task, {where, file_type::regular, marked, make_node(S_IFREG), if_there});
}

}  // namespace

created create_file(const job& task, const nfs3::create_args& asked) {
    if (const auto* verifier = asked.how.get_if<nfs3::verifier>()) {
        return create_exclusively(task, asked.where, *verifier);
    }
    const nfs3::new_attributes& wanted = *asked.how.get_if<nfs3::new_attributes>();
    const bool is_guarded = asked.how.discriminant() == nfs3::create_mode::guarded;
    const auto if_there = [&](node& file) {
        require(!is_guarded && file.is(file_type::regular), status::exist);
        // As with open(), the file keeps all but its size.
        if (!wanted.size) { return; }
        require(!task.who.is_read_only(), status::rofs);
        change_of truncation{task, file};
        apply(task, file, {.size = wanted.size});
        static_cast<void>(truncation.commit());
    };
    const creation how{asked.where, file_type::regular, wanted, make_node(S_IFREG), if_there};
    try {
        return create(task, how);
    } catch (const failure& ended) {
        // A program on this host may have made it between our look and our try.
        if (ended.code != status::exist || is_guarded) { throw; }
        return create(task, how);
    }
}

created create_directory(const job& task, const nfs3::mkdir_args& asked) {
    return create(task, {asked.where, file_type::directory, asked.wanted, ::mkdirat});
}

created create_symlink(const job& task, const nfs3::symlink_args& asked) {
    require(asked.text.size() < PATH_MAX, status::nametoolong);
    require(!asked.text.empty() && asked.text.find('\0') == std::string::npos, status::inval);
    const auto make = [&](int directory, const char* name, mode_t /*mode*/) {
        return ::symlinkat(asked.text.c_str(), directory, name);
    };
    return create(task, {asked.where, file_type::symlink, asked.wanted, make});
}

created create_special(const job& task, const nfs3::mknod_args& asked) {
    const file_type type = asked.what.discriminant();
    if (const auto* device = asked.what.get_if<nfs3::new_device>()) {
        require(task.who.is_root(), status::perm);
        const dev_t number = makedev(device->number.major_number, device->number.minor_number);
        const mode_t kind = type == file_type::block ? S_IFBLK : S_IFCHR;
        return create(task, {asked.where, type, device->wanted, make_node(kind, number)});
    }
    const auto* wanted = asked.what.get_if<nfs3::new_attributes>();
    require(wanted != nullptr, status::badtype);
    return create(task, {asked.where, type, *wanted, make_node(type == file_type::fifo ? S_IFIFO : S_IFSOCK)});
}

}  // namespace nfsd
