#include "procedures.hpp"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <climits>

namespace nfsd {
namespace {

constexpr std::uint32_t page_bytes = 4096;
constexpr std::uint32_t preferred_readdir_bytes = 64 * 1024;

struct statvfs space_at(int held) {
    struct statvfs space{};
    checked(::fstatvfs(held, &space));
    return space;
}

/// A short READ is legal, and better than one that cannot be sent.
std::size_t room_for_data(const rpcrdma::request& call) {
    if (const auto chunk = call.write_chunk_bytes(0)) { return *chunk; }
    const std::size_t room = call.max_results_bytes();
    return (room - std::min<std::size_t>(room, nfs3::read_overhead_bytes)) / 4 * 4;
}

status status_of_read(std::error_code error) {
    if (error.category() == rpcrdma::error_category()) { return try_again_for(rpcrdma::errc{error.value()}); }
    return status_of(error.value());
}

/// The server cannot tell reading from paging in a program (RFC 1813, section 4.4).
void require_readable(const job& task, const node& file) {
    require(task.who.owns(file) || task.may(file, R_OK) || task.may(file, X_OK), status::acces);
}

results_of<file_read> read_from(const job& task, const nfs3::attributes& file, const descriptor& open,
                                const nfs3::range_args& asked) {
    const std::uint64_t left = file.size - std::min(file.size, asked.offset);
    const rpcrdma::xdr::file_range range{
        open.get(), asked.offset,
        std::min<std::uint64_t>({asked.count, left, max_transfer_bytes, room_for_data(task.call)})};
    const bool may_block = task.waits == waiting::allowed || task.store.tree.system().is_in_memory;
    auto data = may_block ? task.call.read_file(range) : task.call.try_read_file(range);
    if (!data && data.error() == std::errc::operation_would_block) { require_leave_to_wait(task.waits); }
    if (!data) { throw failure{status_of_read(data.error())}; }
    const auto count = static_cast<std::uint32_t>(data->size());
    return {status::ok, file_read_ok{file, count, count == left || count < range.size, std::move(*data)}};
}

results_of<file_read> read_open_file(const job& task, const nfs3::range_args& asked) {
    open_files::use known = task.store.recent.find(task.store.tree.id_of(asked.file), false, task.call.arrived_by());
    if (!known->still_allows(task.who)) { require_readable(task, known->file); }
    const nfs3::attributes before = task.attributes_of(known->file);
    return known.unlocked([&](const descriptor& open) { return read_from(task, before, open, asked); });
}

}  // namespace

results_of<nfs3::getattr> get_attributes(const job& task, const nfs3::handle& object) {
    return {status::ok, task.attributes_of(task.see(object).file())};
}

results_of<nfs3::lookup> look_up(const job& task, const nfs3::place& where) {
    const sighting directory = task.see(where.directory);
    task.require_directory(directory.file(), X_OK);
    const sighting named = task.see(directory, where.name);
    // With the directory's attributes the client can remember that the name is not there.
    if (!named.found) { return {named.found.error(), nfs3::post_attributes{task.attributes_of(directory.file())}}; }
    return {status::ok, nfs3::lookup_ok{task.store.tree.handle_of(named.file()), task.attributes_of(named.file()),
                                        task.attributes_of(directory.file())}};
}

results_of<nfs3::access> check_access(const job& task, const nfs3::access_args& asked) {
    const sighting seen = task.see(asked.object);
    const node& file = seen.file();
    const bool is_directory = file.is(nfs3::file_type::directory);
    std::uint32_t granted = 0;
    const auto consider = [&](std::uint32_t bits, int rights) {
        if ((asked.wanted & bits) != 0 && task.may(file, rights)) { granted |= asked.wanted & bits; }
    };
    consider(nfs3::may_read, R_OK);
    consider(is_directory ? nfs3::may_look_up : nfs3::may_execute, X_OK);
    const bool is_special = !is_directory && !file.is(nfs3::file_type::regular);
    const std::uint32_t ways_to_shrink = nfs3::may_modify | (is_directory ? nfs3::may_delete : 0);
    consider(nfs3::may_extend | (file.is_append_only() ? 0 : ways_to_shrink), is_directory ? W_OK | X_OK : W_OK);
    // Writing to a device or a pipe is the client's own affair, and changes nothing here.
    if ((granted & (nfs3::may_extend | ways_to_shrink)) != 0 && !is_special && task.is_read_only()) {
        granted &= ~(nfs3::may_extend | ways_to_shrink);
    }
    return {status::ok, nfs3::access_ok{task.attributes_of(file), granted}};
}

results_of<nfs3::readlink> read_link(const job& task, const nfs3::handle& link) {
    const node file = task.open(link);
    require(file.is(nfs3::file_type::symlink), status::inval);
    std::string text(PATH_MAX, '\0');
    text.resize(static_cast<std::size_t>(checked(::readlinkat(file.get(), "", text.data(), text.size()))));
    return {status::ok, nfs3::readlink_ok{task.attributes_of(file), std::move(text)}};
}

results_of<file_read> read_file(const job& task, const nfs3::range_args& asked) {
    if (task.waits == waiting::never) { return read_open_file(task, asked); }
    node file = task.open(asked.file);
    require_regular(file);
    require_readable(task, file);
    if (file.is_stand_in()) { return read_from(task, task.attributes_of(file), descriptor{}, asked); }
    descriptor open = file.open(O_RDONLY);
    auto results = read_from(task, task.attributes_of(file), open, asked);
    task.store.recent.keep(false, task.who, std::move(file), std::move(open));
    return results;
}

results_of<nfs3::fsstat> report_space(const job& task, const nfs3::handle& object) {
    const node file = task.open(object);
    // A directory under a project quota has a size of its own.
    const struct statvfs space = space_at(file.is_stand_in() ? task.store.tree.root_descriptor() : file.get());
    return {status::ok, nfs3::fsstat_ok{.of_object = task.attributes_of(file),
                                        .total_bytes = space.f_blocks * space.f_frsize,
                                        .free_bytes = space.f_bfree * space.f_frsize,
                                        .available_bytes = space.f_bavail * space.f_frsize,
                                        .total_files = space.f_files,
                                        .free_files = space.f_ffree,
                                        .available_files = space.f_favail}};
}

results_of<nfs3::fsinfo> report_sizes(const job& task, const nfs3::handle& object) {
    constexpr nfs3::transfer_sizes sizes{max_transfer_bytes, max_transfer_bytes, page_bytes};
    return {status::ok, nfs3::fsinfo_ok{.of_object = task.attributes_of(task.open(object)),
                                        .read_bytes = sizes,
                                        .write_bytes = sizes,
                                        .preferred_readdir_bytes = preferred_readdir_bytes,
                                        .max_file_bytes = task.store.tree.system().max_file_bytes,
                                        .time_step = {0, 1},
                                        .properties = nfs3::has_links | nfs3::has_symlinks | nfs3::is_homogeneous |
                                                      nfs3::can_set_time}};
}

results_of<nfs3::pathconf> report_limits(const job& task, const nfs3::handle& object) {
    const node file = task.open(object);
    const auto limit = [&](int name, long most) {
        const long value = ::fpathconf(task.store.tree.root_descriptor(), name);
        return static_cast<std::uint32_t>(value > 0 ? std::min(value, most) : most);
    };
    return {status::ok, nfs3::pathconf_ok{.of_object = task.attributes_of(file),
                                          .max_links = limit(_PC_LINK_MAX, INT32_MAX),
                                          .max_name_bytes = limit(_PC_NAME_MAX, NAME_MAX),
                                          .refuses_long_names = true,
                                          .chown_restricted = true,
                                          .ignores_case = false,
                                          .keeps_case = true}};
}

}  // namespace nfsd
