/// A cookie is the file system's own position in the directory, which outlasts changes and restarts. So the cookie
/// verifier is always 0.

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

/// `describe` adds to an entry what else belongs in it.
template <class Entry, class Describe>
nfs3::listing<Entry> list(const job& task, const node& directory, std::uint64_t cookie, std::uint32_t max_bytes,
                          Describe describe) {
    const std::size_t room = std::min<std::size_t>({max_bytes, max_transfer_bytes, task.call.max_results_bytes()});
    nfs3::listing<Entry> made{.of_directory = task.attributes_of(directory), .end_of_directory = true};
    std::size_t size = frame_bytes;
    for (directory_reader entries{directory.open(O_RDONLY | O_DIRECTORY), cookie};
         const dirent64* next = entries.next();) {
        Entry entry{.file_id = next->d_ino, .name = next->d_name, .cookie = static_cast<std::uint64_t>(next->d_off)};
        if (entry.name == "..") {
            // The root's parent is nothing that a client should know of.
            if (const auto parent = task.store.tree.look_up(directory, entry.name)) {
                entry.file_id = parent->id().inode;
            }
        }
        describe(entry);
        size += size_of(entry);
        if (size > room) {
            made.end_of_directory = false;
            break;
        }
        made.entries.push_back(std::move(entry));
    }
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
        if (const auto file = task.store.tree.look_up(directory, entry.name)) {
            entry.file_id = file->id().inode;
            entry.of_object = task.attributes_of(*file);
            entry.object = task.store.tree.handle_of(*file);
        }
    };
    return {status::ok, list<nfs3::entry_plus>(task, directory, asked.cookie, asked.max_bytes, describe)};
}

}  // namespace nfsd
