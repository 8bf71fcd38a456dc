#pragma once
/// NFSv3 (RFC 1813) and its binding to RDMA (RFC 8267, section 4). The types say which four items are DDP-eligible,
/// and each procedure how large its reply can be.

#include <rpcrdma/procedure.hpp>
#include <rpcrdma/xdr/types.hpp>
#include <rpcrdma/xdr/union.hpp>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rpcrdma::nfs3 {

inline constexpr std::uint32_t program = 100003;
inline constexpr std::uint32_t version = 3;
inline constexpr std::uint32_t max_handle_bytes = 64;
/// The protocol has no limit for the text of a symbolic link, so a client has to choose one. This is PATH_MAX.
inline constexpr std::uint32_t max_link_bytes = 4096;

/// NFS3_OK and NFS3ERR_*.
enum class status : std::uint32_t {
    ok = 0,
    perm = 1,
    noent = 2,
    io = 5,
    nxio = 6,
    acces = 13,
    exist = 17,
    xdev = 18,
    nodev = 19,
    notdir = 20,
    isdir = 21,
    inval = 22,
    fbig = 27,
    nospc = 28,
    rofs = 30,
    mlink = 31,
    nametoolong = 63,
    notempty = 66,
    dquot = 69,
    stale = 70,
    remote = 71,
    badhandle = 10001,
    not_sync = 10002,
    bad_cookie = 10003,
    notsupp = 10004,
    toosmall = 10005,
    serverfault = 10006,
    badtype = 10007,
    jukebox = 10008,
};

/// Returns the name in RFC 1813, such as "NFS3ERR_NOENT", or "NFS3ERR_UNKNOWN".
RPCRDMA_API std::string_view to_string(status code) noexcept;
/// Returns the errno that a client reports for it: 0 for `ok`, and EIO for an unknown one.
RPCRDMA_API int to_errno(status code) noexcept;
/// Returns the status that a server sends for an errno. One that passes, such as ENOMEM, gives `jukebox`, which makes
/// the client try again.
RPCRDMA_API status from_errno(int error_number) noexcept;

enum class file_type : std::uint32_t { regular = 1, directory, block, character, symlink, socket, fifo };
enum class stability : std::uint32_t { unstable, data_sync, file_sync };
enum class create_mode : std::uint32_t { unchecked, guarded, exclusive };
enum class time_source : std::uint32_t { unchanged, server, client };

/// The bits of ACCESS.
inline constexpr std::uint32_t may_read = 0x01, may_look_up = 0x02, may_modify = 0x04, may_extend = 0x08,
                               may_delete = 0x10, may_execute = 0x20;
/// The properties of FSINFO.
inline constexpr std::uint32_t has_links = 0x01, has_symlinks = 0x02, is_homogeneous = 0x08, can_set_time = 0x10;

using handle = xdr::bounded<std::vector<std::byte>, max_handle_bytes>;
using verifier = std::array<std::byte, 8>;

struct timestamp {
    std::uint32_t seconds = 0;
    std::uint32_t nanoseconds = 0;

    bool operator==(const timestamp&) const = default;
};

struct device_number {
    std::uint32_t major_number = 0;
    std::uint32_t minor_number = 0;
};

/// The RFC's fattr3.
struct attributes {
    file_type type = file_type::regular;
    std::uint32_t mode = 0;
    std::uint32_t links = 0;
    std::uint32_t uid = 0;
    std::uint32_t gid = 0;
    std::uint64_t size = 0;
    std::uint64_t used = 0;
    device_number device = {};
    std::uint64_t file_system = 0;
    std::uint64_t file_id = 0;
    timestamp accessed = {};
    timestamp modified = {};
    timestamp changed = {};
};
using post_attributes = std::optional<attributes>;

struct pre_attributes {
    std::uint64_t size = 0;
    timestamp modified = {};
    timestamp changed = {};
};

/// The RFC's wcc_data.
struct change {
    std::optional<pre_attributes> before = {};
    post_attributes after = {};
};

using new_time = xdr::union_of<time_source, xdr::arm<xdr::none, time_source::unchanged, time_source::server>,
                               xdr::arm<timestamp, time_source::client>>;

/// The RFC's sattr3.
struct new_attributes {
    std::optional<std::uint32_t> mode = {};
    std::optional<std::uint32_t> uid = {};
    std::optional<std::uint32_t> gid = {};
    std::optional<std::uint64_t> size = {};
    new_time accessed = {};
    new_time modified = {};
};

/// The RFC's diropargs3.
struct place {
    handle directory = {};
    std::string name = {};
};

/// A status, and what comes with success or with failure.
template <class Ok, class Failed>
using outcome = xdr::union_of<status, xdr::arm<Ok, status::ok>, xdr::default_arm<Failed>>;

// Arguments.

struct setattr_args {
    handle object = {};
    new_attributes wanted = {};
    std::optional<timestamp> if_changed_at = {};
};

struct access_args {
    handle object = {};
    std::uint32_t wanted = 0;
};

/// The arguments of READ and of COMMIT.
struct range_args {
    handle file = {};
    std::uint64_t offset = 0;
    std::uint32_t count = 0;
};

struct write_args {
    handle file = {};
    std::uint64_t offset = 0;
    std::uint32_t count = 0;
    stability stable = stability::unstable;
    xdr::eligible<> data = {};
};

struct create_args {
    place where = {};
    xdr::union_of<create_mode, xdr::arm<new_attributes, create_mode::unchecked, create_mode::guarded>,
                  xdr::arm<verifier, create_mode::exclusive>>
        how = {};
};

struct mkdir_args {
    place where = {};
    new_attributes wanted = {};
};

struct symlink_args {
    place where = {};
    new_attributes wanted = {};
    xdr::eligible<std::string> text = {};
};

struct new_device {
    new_attributes wanted = {};
    device_number number = {};
};

struct mknod_args {
    place where = {};
    xdr::union_of<file_type, xdr::arm<new_device, file_type::character, file_type::block>,
                  xdr::arm<new_attributes, file_type::socket, file_type::fifo>, xdr::default_arm<>>
        what = {};
};

struct rename_args {
    place from = {};
    place to = {};
};

struct link_args {
    handle file = {};
    place where = {};
};

struct readdir_args {
    handle directory = {};
    std::uint64_t cookie = 0;
    verifier cookie_verifier = {};
    std::uint32_t max_bytes = 0;
};

struct readdirplus_args {
    handle directory = {};
    std::uint64_t cookie = 0;
    verifier cookie_verifier = {};
    /// The limit for the file ids, names and cookies alone.
    std::uint32_t max_name_bytes = 0;
    std::uint32_t max_bytes = 0;
};

// Results.

struct lookup_ok {
    handle object = {};
    post_attributes of_object = {};
    post_attributes of_directory = {};
};

struct access_ok {
    post_attributes of_object = {};
    std::uint32_t granted = 0;
};

struct readlink_ok {
    post_attributes of_link = {};
    xdr::eligible<std::string> text = {};
};

/// Linux's client corrupts data unless every such reply has the same size without its data. So a server gives the
/// attributes always or never, and keeps its verifiers the same length.
struct read_ok {
    post_attributes of_file = {};
    std::uint32_t count = 0;
    bool end_of_file = false;
    xdr::eligible<> data = {};
};

struct write_ok {
    change of_file = {};
    std::uint32_t count = 0;
    stability committed = stability::unstable;
    verifier write_verifier = {};
};

/// The results of a successful CREATE, MKDIR, SYMLINK or MKNOD.
struct create_ok {
    std::optional<handle> object = {};
    post_attributes of_object = {};
    change of_directory = {};
};

/// The results of SETATTR, REMOVE and RMDIR.
struct change_result {
    status code = status::ok;
    change changed = {};
};

struct rename_result {
    status code = status::ok;
    change of_from = {};
    change of_to = {};
};

struct link_result {
    status code = status::ok;
    post_attributes of_file = {};
    change of_directory = {};
};

/// These keep the results of a call that failed from reading as a success. See `reply`.
template <class Ok, class Failed>
void set_failed(outcome<Ok, Failed>& results) {
    results = outcome<Ok, Failed>{status::io};
}
inline void set_failed(change_result& results) noexcept { results.code = status::io; }
inline void set_failed(rename_result& results) noexcept { results.code = status::io; }
inline void set_failed(link_result& results) noexcept { results.code = status::io; }

struct entry {
    std::uint64_t file_id = 0;
    std::string name = {};
    std::uint64_t cookie = 0;
};

struct entry_plus {
    std::uint64_t file_id = 0;
    std::string name = {};
    std::uint64_t cookie = 0;
    post_attributes of_object = {};
    std::optional<handle> object = {};
};

template <class Entry>
struct listing {
    post_attributes of_directory = {};
    verifier cookie_verifier = {};
    xdr::list<Entry> entries = {};
    bool end_of_directory = false;
};

struct fsstat_ok {
    post_attributes of_object = {};
    std::uint64_t total_bytes = 0;
    std::uint64_t free_bytes = 0;
    std::uint64_t available_bytes = 0;
    std::uint64_t total_files = 0;
    std::uint64_t free_files = 0;
    std::uint64_t available_files = 0;
    std::uint32_t steady_seconds = 0;
};

struct transfer_sizes {
    std::uint32_t most = 0;
    std::uint32_t preferred = 0;
    std::uint32_t multiple = 0;
};

struct fsinfo_ok {
    post_attributes of_object = {};
    transfer_sizes read_bytes = {};
    transfer_sizes write_bytes = {};
    std::uint32_t preferred_readdir_bytes = 0;
    std::uint64_t max_file_bytes = 0;
    timestamp time_step = {};
    std::uint32_t properties = 0;
};

struct pathconf_ok {
    post_attributes of_object = {};
    std::uint32_t max_links = 0;
    std::uint32_t max_name_bytes = 0;
    bool refuses_long_names = false;
    bool chown_restricted = false;
    bool ignores_case = false;
    bool keeps_case = false;
};

struct commit_ok {
    change of_file = {};
    verifier write_verifier = {};
};

// Procedures. Those that name no bound have replies of at most 280 bytes, which the default covers.

/// The size of a status and post_attributes.
inline constexpr std::uint32_t status_and_attributes_bytes = 92;
/// The size of a READ's results, without its data.
inline constexpr std::uint32_t read_overhead_bytes = status_and_attributes_bytes + 12;

/// The count covers all but the status, and a failure may be larger than a tiny count.
template <class Arguments>
reply_bound bound_of_listing(const Arguments& asked) noexcept {
    return {std::max(std::min(asked.max_bytes, xdr::unbounded - 4U) + 4U, status_and_attributes_bytes)};
}

inline constexpr procedure<> null{.number = 0, .idempotent = true};
inline constexpr procedure<handle, outcome<attributes, xdr::none>> getattr{.number = 1, .idempotent = true};
inline constexpr procedure<setattr_args, change_result> setattr{2};
inline constexpr procedure<place, outcome<lookup_ok, post_attributes>> lookup{.number = 3, .idempotent = true};
inline constexpr procedure<access_args, outcome<access_ok, post_attributes>> access{.number = 4, .idempotent = true};
inline constexpr procedure<handle, outcome<readlink_ok, post_attributes>> readlink{
    .number = 5,
    .bound = [](const handle&) { return reply_bound{status_and_attributes_bytes + 4, {max_link_bytes}}; },
    .idempotent = true};
inline constexpr procedure<range_args, outcome<read_ok, post_attributes>> read{
    .number = 6,
    .bound = [](const range_args& asked) { return reply_bound{read_overhead_bytes, {asked.count}}; },
    .idempotent = true};
inline constexpr procedure<write_args, outcome<write_ok, change>> write{7};
inline constexpr procedure<create_args, outcome<create_ok, change>> create{8};
inline constexpr procedure<mkdir_args, outcome<create_ok, change>> mkdir{9};
inline constexpr procedure<symlink_args, outcome<create_ok, change>> symlink{10};
inline constexpr procedure<mknod_args, outcome<create_ok, change>> mknod{11};
inline constexpr procedure<place, change_result> remove{12};
inline constexpr procedure<place, change_result> rmdir{13};
inline constexpr procedure<rename_args, rename_result> rename{14};
inline constexpr procedure<link_args, link_result> link{15};
inline constexpr procedure<readdir_args, outcome<listing<entry>, post_attributes>> readdir{
    .number = 16, .bound = bound_of_listing<readdir_args>, .idempotent = true};
inline constexpr procedure<readdirplus_args, outcome<listing<entry_plus>, post_attributes>> readdirplus{
    .number = 17, .bound = bound_of_listing<readdirplus_args>, .idempotent = true};
inline constexpr procedure<handle, outcome<fsstat_ok, post_attributes>> fsstat{.number = 18, .idempotent = true};
inline constexpr procedure<handle, outcome<fsinfo_ok, post_attributes>> fsinfo{.number = 19, .idempotent = true};
inline constexpr procedure<handle, outcome<pathconf_ok, post_attributes>> pathconf{.number = 20, .idempotent = true};
inline constexpr procedure<range_args, outcome<commit_ok, change>> commit{.number = 21, .idempotent = true};

/// The procedures that change something, and so belong in a server's reply cache.
/// A WRITE that ran again could undo a later one.
inline constexpr std::array changing_procedures{setattr.number, write.number, create.number, mkdir.number,
                                                symlink.number, mknod.number, remove.number, rmdir.number,
                                                rename.number,  link.number};

}  // namespace rpcrdma::nfs3
