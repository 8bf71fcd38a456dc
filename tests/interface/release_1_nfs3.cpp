/// Frozen: the NFS 3 of release 1. RFC 1813 fixes the types of its members, and this fixes their names.

#include "expect.h"

#include <rpcrdma/nfs3.hpp>

#include <boost/preprocessor/seq/for_each.hpp>
#include <boost/preprocessor/variadic/to_seq.hpp>

#define DESIGNATE(unused, from, member) .member = (from).member,
/// It has these members, in this order.
#define EXPECT_MEMBERS(type, ...)                                                                                      \
    static_assert(                                                                                                     \
        requires(type from) { type{BOOST_PP_SEQ_FOR_EACH(DESIGNATE, from, BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__))}; })

namespace rpcrdma::nfs3 {
namespace {

EXPECT_MEMBERS(timestamp, seconds, nanoseconds);
EXPECT_MEMBERS(device_number, major_number, minor_number);
EXPECT_MEMBERS(attributes, type, mode, links, uid, gid, size, used, device, file_system, file_id, accessed, modified,
               changed);
EXPECT_MEMBERS(pre_attributes, size, modified, changed);
EXPECT_MEMBERS(change, before, after);
EXPECT_MEMBERS(new_attributes, mode, uid, gid, size, accessed, modified);
EXPECT_MEMBERS(place, directory, name);
EXPECT_MEMBERS(setattr_args, object, wanted, if_changed_at);
EXPECT_MEMBERS(access_args, object, wanted);
EXPECT_MEMBERS(range_args, file, offset, count);
EXPECT_MEMBERS(write_args, file, offset, count, stable, data);
EXPECT_MEMBERS(create_args, where, how);
EXPECT_MEMBERS(mkdir_args, where, wanted);
EXPECT_MEMBERS(symlink_args, where, wanted, text);
EXPECT_MEMBERS(new_device, wanted, number);
EXPECT_MEMBERS(mknod_args, where, what);
EXPECT_MEMBERS(rename_args, from, to);
EXPECT_MEMBERS(link_args, file, where);
EXPECT_MEMBERS(readdir_args, directory, cookie, cookie_verifier, max_bytes);
EXPECT_MEMBERS(readdirplus_args, directory, cookie, cookie_verifier, max_name_bytes, max_bytes);
EXPECT_MEMBERS(lookup_ok, object, of_object, of_directory);
EXPECT_MEMBERS(access_ok, of_object, granted);
EXPECT_MEMBERS(readlink_ok, of_link, text);
EXPECT_MEMBERS(read_ok, of_file, count, end_of_file, data);
EXPECT_MEMBERS(write_ok, of_file, count, committed, write_verifier);
EXPECT_MEMBERS(create_ok, object, of_object, of_directory);
EXPECT_MEMBERS(change_result, code, changed);
EXPECT_MEMBERS(rename_result, code, of_from, of_to);
EXPECT_MEMBERS(link_result, code, of_file, of_directory);
EXPECT_MEMBERS(entry, file_id, name, cookie);
EXPECT_MEMBERS(entry_plus, file_id, name, cookie, of_object, object);
EXPECT_MEMBERS(listing<entry>, of_directory, cookie_verifier, entries, end_of_directory);
EXPECT_MEMBERS(fsstat_ok, of_object, total_bytes, free_bytes, available_bytes, total_files, free_files, available_files,
               steady_seconds);
EXPECT_MEMBERS(transfer_sizes, most, preferred, multiple);
EXPECT_MEMBERS(fsinfo_ok, of_object, read_bytes, write_bytes, preferred_readdir_bytes, max_file_bytes, time_step,
               properties);
EXPECT_MEMBERS(pathconf_ok, of_object, max_links, max_name_bytes, refuses_long_names, chown_restricted, ignores_case,
               keeps_case);
EXPECT_MEMBERS(commit_ok, of_file, write_verifier);

template <class Enum>
constexpr bool counts_from(std::uint32_t number, std::initializer_list<Enum> values) {
    return std::ranges::all_of(values, [&](Enum each) { return static_cast<std::uint32_t>(each) == number++; });
}

static_assert(counts_from(0, {status::ok, status::perm, status::noent}) && counts_from(5, {status::io, status::nxio}));
static_assert(counts_from(13, {status::acces}) && counts_from(27, {status::fbig, status::nospc}));
static_assert(counts_from(17,
                          {status::exist, status::xdev, status::nodev, status::notdir, status::isdir, status::inval}));
static_assert(counts_from(30, {status::rofs, status::mlink}) && counts_from(63, {status::nametoolong}));
static_assert(counts_from(66, {status::notempty}) && counts_from(69, {status::dquot, status::stale, status::remote}));
static_assert(counts_from(10001, {status::badhandle, status::not_sync, status::bad_cookie, status::notsupp,
                                  status::toosmall, status::serverfault, status::badtype, status::jukebox}));
static_assert(counts_from(1, {file_type::regular, file_type::directory, file_type::block, file_type::character,
                              file_type::symlink, file_type::socket, file_type::fifo}));
static_assert(counts_from(0, {stability::unstable, stability::data_sync, stability::file_sync}));
static_assert(counts_from(0, {create_mode::unchecked, create_mode::guarded, create_mode::exclusive}));
static_assert(counts_from(0, {time_source::unchanged, time_source::server, time_source::client}));
static_assert(counts_from(0, {null.number,     getattr.number, setattr.number,     lookup.number, access.number,
                              readlink.number, read.number,    write.number,       create.number, mkdir.number,
                              symlink.number,  mknod.number,   remove.number,      rmdir.number,  rename.number,
                              link.number,     readdir.number, readdirplus.number, fsstat.number, fsinfo.number,
                              pathconf.number, commit.number}));

static_assert(program == 100003 && version == 3 && max_handle_bytes == 64 && max_link_bytes == 4096);
static_assert((may_read | may_look_up | may_modify | may_extend | may_delete | may_execute) == 0x3f);
static_assert((has_links | has_symlinks | is_homogeneous | can_set_time) == 0x1b);
static_assert(status_and_attributes_bytes == 92 && read_overhead_bytes == 104 && changing_procedures.size() == 10);
static_assert(std::is_same_v<decltype(read)::results_type, outcome<read_ok, post_attributes>>);
static_assert(std::is_same_v<decltype(getattr)::arguments_type, handle> && sizeof(verifier) == 8);
static_assert(std::is_same_v<decltype(new_attributes::modified), new_time>);

}  // namespace
}  // namespace rpcrdma::nfs3

void use_nfs3() {
    namespace nfs3 = rpcrdma::nfs3;
    EXPECT(nfs3::read.bound({.count = 5}).eligible_bytes[0] == 5);
    EXPECT(nfs3::bound_of_listing(nfs3::readdir_args{.max_bytes = 4096}).other_bytes == 4100);
}
