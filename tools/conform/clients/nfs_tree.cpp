#include "nfs_tree.hpp"

#include <fmt/core.h>

namespace conform::clients {
namespace {

enum nfs_procedure : std::uint8_t {
    nfs_null,
    nfs_getattr,
    nfs_setattr,
    nfs_lookup,
    nfs_access,
    nfs_readlink,
    nfs_read,
    nfs_write,
    nfs_create,
    nfs_mkdir,
    nfs_symlink,
    nfs_mknod,
    nfs_remove,
    nfs_rmdir,
    nfs_rename,
    nfs_link,
    nfs_readdir,
    nfs_readdirplus,
    nfs_fsstat,
    nfs_fsinfo,
    nfs_pathconf,
    nfs_commit
};

constexpr std::uint32_t ok = 0, no_entry = 2, no_access = 13, not_directory = 20, is_directory = 21, too_large = 27,
                        stale_handle = 70, too_small = 10005;
constexpr std::uint32_t file_sync = 2;

/// The empty files lie between the last two.
constexpr std::uint32_t root = 1, source = 2, copy = 3, done_file = 52;
constexpr std::uint64_t bait_cookie = 0xba17;
/// XID, direction, reply_stat, an empty verifier and accept_stat.
constexpr std::size_t rpc_header_bytes = 24;

words handle_of(std::uint32_t file) { return {0x636f6e66, file}; }

/// 0 for a handle that is not ours.
std::uint32_t file_of(std::span<const std::byte> handle) {
    const words named = to_words(handle);
    return named.size() == 2 && named == handle_of(named[1]) ? named[1] : 0;
}

blob name_of(std::uint32_t file) {
    std::string name = fmt::format("empty-{:054}", file);
    if (file == source) { name = "source"; }
    if (file == copy) { name = "copy"; }
    if (file == done_file) { name = "done"; }
    const auto bytes = std::as_bytes(std::span{name});
    return {bytes.begin(), bytes.end()};
}

std::uint32_t size_of(std::uint32_t file) { return file == source || file == copy ? nfs_tree::file_bytes : 0; }

/// Each post_op_attr and pre_op_attr in the failure's results is absent.
words failure(std::uint32_t procedure, std::uint32_t status) {
    switch (procedure) {
    case nfs_getattr: return {status};
    case nfs_setattr:
    case nfs_write:
    case nfs_create:
    case nfs_mkdir:
    case nfs_symlink:
    case nfs_mknod:
    case nfs_remove:
    case nfs_rmdir:
    case nfs_commit: return {status, 0, 0};
    case nfs_link: return {status, 0, 0, 0};
    case nfs_rename: return {status, 0, 0, 0, 0};
    default: return {status, 0};
    }
}

/// READDIRPLUS may leave out attributes and handles, and does.
words entry(std::uint32_t procedure, std::uint32_t file, std::uint64_t cookie) {
    return words{1} + hyper(file) + opaque(name_of(file)) + hyper(cookie) + words(procedure == nfs_readdirplus ? 2 : 0);
}

/// The path is eligible (RFC 8267, section 4), so a Read chunk for it must be recognized although the call fails.
void read_symlink_arguments(payload_reader& arguments) {
    arguments.opaque();
    for (const std::size_t value_words : {1, 1, 1, 2}) {  // Mode, user, group and size.
        if (arguments.word() != 0) { arguments.skip_words(value_words); }
    }
    constexpr std::uint32_t set_to_client_time = 2;
    for (int time = 0; time < 2; ++time) {
        if (arguments.word() == set_to_client_time) { arguments.skip_words(2); }
    }
    arguments.eligible_opaque();
}

}  // namespace

blob nfs_tree::root_handle() { return to_bytes(handle_of(root)); }

bool nfs_tree::run(call& made, payload_reader& arguments) {
    if (made.procedure == nfs_null || made.procedure > nfs_commit) { return made.procedure == nfs_null; }
    payload& reply = made.reply;
    const file_id file = file_of(arguments.opaque());
    if (made.procedure == nfs_write) {
        write(file, arguments, made);
        return true;
    }
    if (made.procedure == nfs_symlink) { read_symlink_arguments(arguments); }
    if (file < root || file > last_file()) {
        reply.put(failure(made.procedure, stale_handle));
        return true;
    }

    constexpr std::uint32_t size = transfer_bytes;
    switch (made.procedure) {
    case nfs_getattr: reply.put(words{ok} + attributes(file)); break;
    case nfs_lookup: look_up(file, arguments, reply); break;
    case nfs_access: reply.put(success(file) + words{arguments.word()}); break;
    case nfs_read:
        made.kind = call_kind::data;
        read(file, arguments, reply);
        break;
    case nfs_readdir:
    case nfs_readdirplus: list(file, arguments, made); break;
    case nfs_fsstat: reply.put(success(file) + words(13)); break;
    case nfs_fsinfo:
        reply.put(success(file) + words{size, size, 1, size, size, 1, size} + hyper(file_bytes) + words{1, 0, 0});
        break;
    case nfs_pathconf: reply.put(success(file) + words{1, 255, 1, 1, 0, 1}); break;
    case nfs_commit: reply.put(words{ok, 0, 1} + attributes(file) + hyper(0)); break;
    default: reply.put(failure(made.procedure, no_access)); break;
    }
    return true;
}

nfs_tree::file_id nfs_tree::last_file() const noexcept { return shows_done_ ? done_file : done_file - 1; }

words nfs_tree::attributes(file_id file) const {
    const words type_mode_links = file == root ? words{2, 0755, 2} : words{1, file == copy ? 0666U : 0444U, 1};
    const words time{file == root ? changes_ : 0, 0};
    return type_mode_links + words{0, 0} + hyper(size_of(file)) + hyper(size_of(file)) + words{0, 0} + hyper(1) +
           hyper(file) + time + time + time;
}

words nfs_tree::success(file_id file) const { return words{ok, 1} + attributes(file); }

void nfs_tree::look_up(file_id directory, payload_reader& arguments, payload& reply) const {
    const auto name = arguments.opaque();
    if (directory != root) { return reply.put(failure(nfs_lookup, not_directory)); }
    for (file_id file = source; file <= last_file(); ++file) {
        if (std::ranges::equal(name, name_of(file))) {
            return reply.put(words{ok} + opaque(to_bytes(handle_of(file))) + words{1} + attributes(file) + words{0});
        }
    }
    reply.put(failure(nfs_lookup, no_entry));
}

void nfs_tree::read(file_id file, payload_reader& arguments, payload& reply) const {
    const std::uint64_t offset = std::min<std::uint64_t>(arguments.hyper(), size_of(file));
    const std::uint32_t asked = arguments.word();
    if (file == root) { return reply.put(failure(nfs_read, is_directory)); }
    const auto left = static_cast<std::uint32_t>(size_of(file) - offset);
    const std::uint32_t count = std::min({asked, left, transfer_bytes});
    reply.put(success(file) + words{count, count == left ? 1U : 0U});
    reply.put_eligible_opaque(pattern(offset, count), count == asked);
}

void nfs_tree::write(file_id file, payload_reader& arguments, call& made) {
    const std::uint64_t offset = arguments.hyper();
    arguments.skip_words(2);  // The count, which the data repeats, and how stable to make it.
    const auto data = arguments.eligible_opaque();
    made.kind = call_kind::data;
    if (file != copy) { return made.reply.put(failure(nfs_write, no_access)); }
    if (offset > file_bytes || data.size() > file_bytes - offset) {
        return made.reply.put(failure(nfs_write, too_large));
    }

    const auto same =
        static_cast<std::size_t>(std::ranges::mismatch(data, pattern(offset, data.size())).in1 - data.begin());
    made.link->expect(criteria::write_data, same == data.size(), "the bytes of `source` at the same offset in `copy`",
                      fmt::format("another byte at offset {}", offset + same));
    ++changes_;
    made.reply.put(words{ok, 0, 1} + attributes(file) + words{static_cast<std::uint32_t>(data.size()), file_sync} +
                   hyper(0));
}

void nfs_tree::list(file_id directory, payload_reader& arguments, call& made) {
    const std::uint64_t cookie = arguments.hyper();
    arguments.skip_words(made.procedure == nfs_readdirplus ? 3 : 2);  // The cookie's verifier, and dircount.
    const std::size_t max_words = arguments.word() / 4;
    if (directory != root) { return made.reply.put(failure(made.procedure, not_directory)); }
    if (cookie == bait_cookie) { is_bait_taken_ = true; }
    made.kind = call_kind::listing;

    // A cookie is the file that was listed last.
    auto listed = static_cast<file_id>(std::clamp<std::uint64_t>(cookie, root, last_file()));
    words results = success(root) + hyper(0);
    for (bool is_first = true; listed < last_file(); ++listed, is_first = false) {
        const words next = entry(made.procedure, listed + 1, listed + 1);
        if (results.size() + next.size() + 2 > max_words) {
            if (is_first) { return made.reply.put(failure(made.procedure, too_small)); }
            break;
        }
        results = std::move(results) + next;
    }
    made.reply.put(results + words{0, listed == last_file() ? 1U : 0U});
}

std::size_t nfs_tree::lay_bait(call& listing) const {
    listing.reply.stream.resize(rpc_header_bytes);
    listing.reply.put(success(root) + hyper(0) + entry(listing.procedure, source, source));
    const std::size_t without_bait = listing.reply.stream.size();
    listing.reply.put(entry(listing.procedure, copy, bait_cookie) + words{0, 0});
    return without_bait;
}

}  // namespace conform::clients
