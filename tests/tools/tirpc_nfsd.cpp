/// A small NFSv3 server with the habits of the old ones. It codes by libtirpc and names no bindings, forks after it has
/// made its transports, asks `xp_fd` for its type, and acts as its callers with root squashed.
///
///   tirpc_nfsd URL MOUNT-PORT DIR thread|setfsuid|seteuid|drop
///
/// The last word says how it acts as a caller. With `drop` it becomes nobody once instead. It prints the daemon's id
/// and the two ports.

#include <rpcrdma/svc.h>

#include <fcntl.h>
#include <grp.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

namespace {

constexpr std::uint32_t nobody = 65534;
constexpr std::uint32_t stream_transfer_bytes = 512 * 1024;
constexpr std::uint32_t datagram_transfer_bytes = 32 * 1024;

enum procedure : std::uint8_t {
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
    nfs_remove = 12,
    nfs_rmdir,
    nfs_fsinfo = 19,
    nfs_pathconf,
    nfs_commit
};

std::string habit;
/// A handle is an index into this.
std::vector<std::string> paths;

xdrproc_t routine(auto* function) { return reinterpret_cast<xdrproc_t>(reinterpret_cast<void (*)()>(function)); }

/// The arguments of any procedure.
struct arguments {
    std::uint32_t number = 0;
    std::string path;
    std::uint64_t offset = 0;
    std::uint32_t count = 0;
    std::optional<std::uint32_t> mode;
    std::optional<std::uint64_t> size;
    std::string data;
};

/// A failure sticks.
struct reader {
    std::uint32_t word() {
        std::uint32_t value = 0;
        ok = ok && ::xdr_uint32_t(stream, &value) != FALSE;
        return value;
    }
    std::uint64_t hyper() {
        const std::uint64_t high = word();
        return high << 32U | word();
    }
    std::string opaque() {
        std::string value(std::min(word(), stream_transfer_bytes), '\0');
        ok = ok && ::xdr_opaque(stream, value.data(), static_cast<u_int>(value.size())) != FALSE;
        return value;
    }
    void new_attributes(arguments& to) {
        if (word() != 0) { to.mode = word(); }
        for (int owners = 2; owners > 0; --owners) {
            if (word() != 0) { word(); }
        }
        if (word() != 0) { to.size = hyper(); }
        for (int times = 2; times > 0; --times) {
            if (word() == 2) { hyper(); }
        }
    }

    XDR* stream;
    bool ok = true;
};

bool_t xdr_arguments(XDR* stream, arguments* to) {
    reader in{stream};
    const std::uint32_t handle = in.word() == 4 ? in.word() : UINT32_MAX;
    if (handle >= paths.size()) { return FALSE; }
    to->path = paths[handle];
    if (to->number == nfs_lookup || (to->number >= nfs_create && to->number <= nfs_rmdir)) {
        to->path += "/" + in.opaque();
    }
    if (to->number == nfs_read || to->number == nfs_write) {
        to->offset = in.hyper();
        to->count = in.word();
    }
    if (to->number == nfs_write || to->number == nfs_create) {
        constexpr std::uint32_t exclusive = 2;
        if (in.word() != exclusive && to->number == nfs_create) { in.new_attributes(*to); }
    }
    if (to->number == nfs_setattr || to->number == nfs_mkdir || to->number == nfs_symlink) { in.new_attributes(*to); }
    if (to->number == nfs_write || to->number == nfs_symlink) { to->data = in.opaque(); }
    return in.ok ? TRUE : FALSE;
}

/// Words, and then perhaps one opaque.
struct results {
    void add(std::initializer_list<std::uint64_t> more) {
        for (const std::uint64_t each : more) { words.push_back(static_cast<std::uint32_t>(each)); }
    }
    void add_handle(const std::string& path) {
        if (std::ranges::count(paths, path) == 0) { paths.push_back(path); }
        add({4, static_cast<std::uint64_t>(std::ranges::find(paths, path) - paths.begin())});
    }
    void add_attributes(const std::string& path) {
        struct stat its{};
        ::lstat(path.c_str(), &its);
        const std::uint64_t other = S_ISLNK(its.st_mode) ? 5 : 1;
        const auto size = static_cast<std::uint64_t>(its.st_size);
        add({S_ISDIR(its.st_mode) ? 2 : other, its.st_mode & 07777U, its.st_nlink, its.st_uid, its.st_gid});
        add({size >> 32U, size, size >> 32U, size, 0, 0, 0, 1, its.st_ino >> 32U, its.st_ino});
        for (const timespec& time : {its.st_atim, its.st_mtim, its.st_ctim}) {
            add({static_cast<std::uint64_t>(time.tv_sec), static_cast<std::uint64_t>(time.tv_nsec)});
        }
    }

    std::vector<std::uint32_t> words{0};
    std::optional<std::string> data;
};

bool_t xdr_results(XDR* stream, results* from) {
    for (std::uint32_t& each : from->words) {
        if (::xdr_uint32_t(stream, &each) == FALSE) { return FALSE; }
    }
    if (!from->data) { return TRUE; }
    char* bytes = from->data->data();
    auto size = static_cast<u_int>(from->data->size());
    return ::xdr_bytes(stream, &bytes, &size, stream_transfer_bytes);
}

std::uint32_t transfer_bytes(const SVCXPRT* transport) {
    int type = 0;
    socklen_t size = sizeof type;
    ::getsockopt(transport->xp_fd, SOL_SOCKET, SO_TYPE, &type, &size);
    return type == SOCK_STREAM ? stream_transfer_bytes : datagram_transfer_bytes;
}

/// A process that is not root stays as it is.
void act_as(std::uint32_t user) {
    if (habit == "thread") { rpcrdma_thread_seteuid(user); }
    if (habit == "setfsuid") { ::setfsuid(user); }
    if (habit == "seteuid") { [[maybe_unused]] const int refused = ::seteuid(user); }
}

/// Moves the data of a READ or a WRITE. Returns how much, or -1.
ssize_t transfer(const arguments& asked, std::string& data) {
    const int file = ::open(asked.path.c_str(), asked.number == nfs_read ? O_RDONLY : O_WRONLY);
    if (file < 0) { return -1; }
    const auto offset = static_cast<off_t>(asked.offset);
    const ssize_t moved = asked.number == nfs_read ? ::pread(file, data.data(), data.size(), offset)
                                                   : ::pwrite(file, data.data(), data.size(), offset);
    ::close(file);
    data.resize(std::max<ssize_t>(moved, 0));
    return moved;
}

bool create(const arguments& asked) {
    const char* const path = asked.path.c_str();
    if (asked.number == nfs_mkdir) { return ::mkdir(path, asked.mode.value_or(0700)) == 0; }
    if (asked.number == nfs_symlink) { return ::symlink(asked.data.c_str(), path) == 0; }
    return ::mknod(path, S_IFREG | asked.mode.value_or(0600), 0) == 0 || errno == EEXIST;
}

/// Returns false and leaves errno if it fails. Attributes that may be left out are.
bool run(arguments& asked, std::uint32_t max_bytes, results& out) {
    const char* const path = asked.path.c_str();
    struct stat its{};
    const bool is_creation = asked.number >= nfs_create && asked.number <= nfs_symlink;
    if (is_creation ? !create(asked) : ::lstat(path, &its) != 0) { return false; }
    switch (asked.number) {
    case nfs_getattr: out.add_attributes(asked.path); return true;
    case nfs_setattr:
        out.add({0, 0});
        return (!asked.mode || ::chmod(path, *asked.mode) == 0) &&
               (!asked.size || ::truncate(path, static_cast<off_t>(*asked.size)) == 0);
    case nfs_access: out.add({0, 0x3f}); return true;
    case nfs_readlink:
        out.add({0});
        out.data.emplace(its.st_size, '\0');
        return ::readlink(path, out.data->data(), out.data->size()) >= 0;
    case nfs_read:
        if (transfer(asked, out.data.emplace(std::min(asked.count, max_bytes), '\0')) < 0) { return false; }
        out.add({1});
        out.add_attributes(asked.path);
        out.add(
            {out.data->size(), asked.offset + out.data->size() >= static_cast<std::uint64_t>(its.st_size) ? 1U : 0U});
        return true;
    case nfs_write:
        if (transfer(asked, asked.data) < 0) { return false; }
        out.add({0, 0, asked.data.size(), 2, 0, 0});
        return true;
    case nfs_remove:
    case nfs_rmdir: out.add({0, 0}); return std::remove(path) == 0;
    case nfs_fsinfo:
        out.add({0, max_bytes, max_bytes, 1, max_bytes, max_bytes, 1, 4096, 1, 0, 0, 1, 0x1b});
        return true;
    case nfs_pathconf: out.add({0, 1, 255, 1, 1, 0, 1}); return true;
    case nfs_commit: out.add({0, 0, 0, 0}); return true;
    default: break;
    }
    if (is_creation) { out.add({1}); }
    out.add_handle(asked.path);
    out.add({1});
    out.add_attributes(asked.path);
    out.add({0});
    if (is_creation) { out.add({0}); }
    return true;
}

void serve_nfs(svc_req* call, SVCXPRT* transport) {
    const std::uint32_t number = call->rq_proc;
    const bool is_known = number <= nfs_symlink || number == nfs_remove || number == nfs_rmdir ||
                          (number >= nfs_fsinfo && number <= nfs_commit);
    arguments asked;
    asked.number = number;
    if (number == nfs_null) {
        ::svc_sendreply(transport, routine(xdr_void), nullptr);
    } else if (!is_known) {
        ::svcerr_noproc(transport);
    } else if (svc_getargs(transport, routine(xdr_arguments), &asked) == FALSE) {
        ::svcerr_decode(transport);
    } else {
        const std::uint32_t user =
            call->rq_cred.oa_flavor == AUTH_SYS ? static_cast<authunix_parms*>(call->rq_clntcred)->aup_uid : 0;
        act_as(0);
        act_as(user != 0 ? user : nobody);
        results out;
        // The usual errnos are their own statuses, and no failure has more than two absent attributes.
        if (!run(asked, transfer_bytes(transport), out)) { out = {{static_cast<std::uint32_t>(errno), 0, 0}, {}}; }
        ::svc_sendreply(transport, routine(xdr_results), &out);
    }
}

void serve_mount(svc_req* call, SVCXPRT* transport) {
    results out;
    out.add({4, 0, 1, AUTH_SYS});
    if (call->rq_proc != 1) { out.words.clear(); }
    ::svc_sendreply(transport, routine(xdr_results), &out);
}

/// Returns the port, or 0.
std::uint16_t listen_for_mounts(std::uint16_t port) {
    const int socket = ::socket(AF_INET, SOCK_STREAM, 0);
    sockaddr_in local{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {}, .sin_zero = {}};
    // Only the lab, which has a network of its own, names a port.
    local.sin_addr.s_addr = htonl(port == 0 ? INADDR_LOOPBACK : INADDR_ANY);
    socklen_t size = sizeof local;
    auto* const name = reinterpret_cast<sockaddr*>(&local);
    const bool listens =
        ::bind(socket, name, size) == 0 && ::listen(socket, 8) == 0 && ::getsockname(socket, name, &size) == 0;
    SVCXPRT* const transport = listens ? ::svc_vc_create(socket, 0, 0) : nullptr;
    return transport != nullptr && ::svc_reg(transport, 100005, 3, serve_mount, nullptr) != FALSE
               ? ntohs(local.sin_port)
               : 0;
}

}  // namespace

int main(int count, char** words) try {
    if (count != 5) { return 2; }
    paths = {words[3]};
    habit = words[4];
    SVCXPRT* const transport = rpcrdma_svc_create(words[1], nullptr);
    const std::uint16_t mount_port = listen_for_mounts(static_cast<std::uint16_t>(std::stoi(words[2])));
    if (transport == nullptr || mount_port == 0 || transfer_bytes(transport) != stream_transfer_bytes ||
        ::svc_reg(transport, 100003, 3, serve_nfs, nullptr) == FALSE) {
        std::fprintf(stderr, "cannot serve: %s\n", rpcrdma_last_error());
        return 1;
    }
    if (const pid_t daemon = ::fork(); daemon != 0) {
        std::printf("%d %u %u\n", daemon, transport->xp_port, mount_port);
        svc_destroy(transport);
        return daemon > 0 ? 0 : 1;
    }
    ::setsid();
    ::umask(0);
    std::fclose(stdout);
    if (habit == "drop" && (::setgroups(0, nullptr) != 0 || ::setgid(nobody) != 0 || ::setuid(nobody) != 0)) {
        return 1;
    }
    ::svc_run();
    return 1;
} catch (const std::exception&) { return 2; }
