/// A cookie is the file system's own position in the directory or, where that shifts, a hash of the name. Both outlast
/// changes and restarts, so the cookie verifier is always 0.

#include "directory_reader.hpp"
#include "procedures.hpp"

#include <fcntl.h>

namespace nfsd {
namespace {

using rpcrdma::xdr::padded;

/// All of a listing but its entries: the status, the directory's attributes, the verifier, and two flags.
constexpr std::size_t frame_bytes = nfs3::status_and_attributes_bytes + 8 + 4 + 4;
/// The flag before an entry, its file id, the length of its name, and its cookie.
constexpr std::size_t entry_bytes = 4 + 8 + 4 + 8;
constexpr std::size_t attributes_bytes = 84;

std::size_t size_of(const nfs3::entry& entry) noexcept { return entry_bytes + padded(entry.name.size()); }

std::size_t size_of(const nfs3::entry_plus& entry) noexcept {
    return entry_bytes + padded(entry.name.size()) + 4 + (entry.of_object ? attributes_bytes : 0) + 4 +
           (entry.object ? 4 + padded(entry.object->size()) : 0);
}

/// Offers `take` the inode, name and cookie of each entry after `cookie`, until it says no. Returns whether it took
/// all.
using entry_taker = std::function<bool(std::uint64_t, const char*, std::uint64_t)>;

bool offer_by_position(const node& directory, std::uint64_t cookie, const entry_taker& take) {
    const descriptor open = directory.open(O_RDONLY | O_DIRECTORY);
    for (directory_reader entries{open, cookie}; const dirent64* next = entries.next();) {
        if (!take(next->d_ino, next->d_name, static_cast<std::uint64_t>(next->d_off))) { return false; }
    }
    return true;
}

bool offer_by_hash(sorted_listings& listings, const node& directory, std::uint64_t cookie, const entry_taker& take) {
    require(cookie <= INT64_MAX, status::bad_cookie);
    const sorted_listings::listing all = listings.of(directory, cookie == 0);
    for (auto next = std::ranges::upper_bound(*all, cookie, {}, &sorted_listings::entry::cookie); next != all->end();
         ++next) {
        struct statx seen{};
        const bool has_gone = cookie != 0 &&
                              ::statx(directory.get(), next->name.c_str(),
                                      AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC, 0, &seen) != 0 &&
                              errno == ENOENT;
        if (!has_gone && !take(next->inode, next->name.c_str(), next->cookie)) { return false; }
    }
    listings.forget(directory);
    return true;
}

bool offer_entries(file_store& store, const node& directory, std::uint64_t cookie, const entry_taker& take) {
    if (directory.is_stand_in()) {
        return (cookie >= 1 || take(directory.id().inode, ".", 1)) && (cookie >= 2 || take(0, "..", 2));
    }
    return store.tree.system().keeps_positions ? offer_by_position(directory, cookie, take)
                                               : offer_by_hash(store.listings, directory, cookie, take);
}

/// `describe` adds to an entry what else belongs in it.
template <class Entry, class Describe>
nfs3::listing<Entry> list(const job& task, const node& directory, std::uint64_t cookie, std::uint32_t max_bytes,
                          Describe describe) {
    const std::size_t room = std::min<std::size_t>({max_bytes, max_transfer_bytes, task.call.max_results_bytes()});
    nfs3::listing<Entry> made{.of_directory = task.attributes_of(directory)};
    std::size_t size = frame_bytes;
    const auto take = [&](std::uint64_t inode, const char* name, std::uint64_t after) {
        Entry entry{.file_id = inode, .name = name, .cookie = after};
        if (entry.name == "..") {
            // The root's parent is nothing that a client should know of.
            attempt([&] { entry.file_id = task.store.tree.look_up(directory, entry.name).value().id().inode; });
        }
        describe(entry);
        size += size_of(entry);
        if (size <= room) { made.entries.push_back(std::move(entry)); }
        return size <= room;
    };
    made.end_of_directory = offer_entries(task.store, directory, cookie, take);
    require(!made.entries.empty() || (made.end_of_directory && size <= room), status::toosmall);
    return made;
}

}  // namespace

results_of<nfs3::readdir> list_names(const job& task, const nfs3::readdir_args& asked) {
    const node directory = task.open_directory(asked.directory, R_OK);
    return {status::ok, list<nfs3::entry>(task, directory, asked.cookie, asked.max_bytes, [](const nfs3::entry&) {})};
}

results_of<nfs3::readdirplus> list_files(const job& task, const nfs3::readdirplus_args& asked) {
    const node directory = task.open_directory(asked.directory, R_OK);
    const bool may_look_up = task.who.may(directory, X_OK);
    const auto describe = [&](nfs3::entry_plus& entry) {
        if (!may_look_up) { return; }
        // One entry that cannot be described is still listed, and so are the others.
        attempt([&] {
            const node file = task.store.tree.look_up(directory, entry.name).value();
            entry.file_id = file.id().inode;
            entry.of_object = task.attributes_of(file);
            entry.object = task.store.tree.handle_of(file);
        });
    };
    return {status::ok, list<nfs3::entry_plus>(task, directory, asked.cookie, asked.max_bytes, describe)};
}

}  // namespace nfsd
