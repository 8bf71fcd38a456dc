#include "transport/src/socket_address.hpp"

#include <rpcrdma/error.hpp>
#include <rpcrdma/rpcbind.hpp>

#include <fmt/core.h>

#include <rpc/rpc.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <optional>

namespace rpcrdma {
namespace {

using std::chrono::milliseconds;
using clock = std::chrono::steady_clock;

constexpr std::uint16_t rpcbind_port = 111;
constexpr milliseconds local_timeout{2000};

/// libtirpc writes with write(), and an rpcbind that hangs up must not end the process.
class sigpipe_held {
public:
    sigpipe_held() noexcept {
        ::sigemptyset(&only_);
        ::sigaddset(&only_, SIGPIPE);
        ::pthread_sigmask(SIG_BLOCK, &only_, &before_);
    }
    sigpipe_held(const sigpipe_held&) = delete;
    sigpipe_held& operator=(const sigpipe_held&) = delete;
    ~sigpipe_held() {
        const timespec no_wait{};
        if (::sigismember(&before_, SIGPIPE) == 0) { ::sigtimedwait(&only_, nullptr, &no_wait); }
        ::pthread_sigmask(SIG_SETMASK, &before_, nullptr);
    }

private:
    sigset_t only_{};
    sigset_t before_{};
};

/// libtirpc takes every routine as one variadic type.
template <class Routine>
xdrproc_t as_routine(Routine* routine) noexcept {
    return reinterpret_cast<xdrproc_t>(reinterpret_cast<void (*)()>(routine));
}

bool_t put_nothing(XDR* /*stream*/, void* /*nothing*/) { return TRUE; }

/// One call to version 3 of rpcbind, on a connection of its own.
bool call_rpcbind(const sockaddr* server, socklen_t size, milliseconds timeout, rpcproc_t procedure, xdrproc_t put,
                  void* arguments, xdrproc_t get, void* results) {
    const int descriptor = ::socket(server->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0) { return false; }
    const timeval limit{timeout.count() / 1000, timeout.count() % 1000 * 1000};
    ::setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);  // It limits connect() too.

    const netbuf name{size, size, const_cast<sockaddr*>(server)};
    CLIENT* handle = ::connect(descriptor, server, size) == 0
                         ? ::clnt_vc_create(descriptor, &name, RPCBPROG, RPCBVERS, 0, 0)
                         : nullptr;
    bool answered = false;
    if (handle != nullptr) {
        const sigpipe_held quiet;
        answered = clnt_call(handle, procedure, put, arguments, get, results, limit) == RPC_SUCCESS;
        clnt_destroy(handle);
    }
    ::close(descriptor);
    return answered;
}

/// Only its local socket tells rpcbind who owns an entry.
std::error_code change_local(rpcproc_t procedure, std::uint32_t program, std::uint32_t version, std::string netid,
                             std::string where) {
    sockaddr_un local{.sun_family = AF_UNIX, .sun_path = _PATH_RPCBINDSOCK};
    std::string owner = std::to_string(::geteuid());
    rpcb mapping{program, version, netid.data(), where.data(), owner.data()};
    bool_t done = FALSE;
    if (!call_rpcbind(reinterpret_cast<const sockaddr*>(&local), sizeof local, local_timeout, procedure,
                      as_routine(xdr_rpcb), &mapping, as_routine(xdr_bool), &done)) {
        return errc::rpcbind_unreachable;
    }
    return done != FALSE ? std::error_code{} : errc::rpcbind_refused;
}

std::string netid_of(transport scheme, bool ipv6) {
    return std::string{scheme == transport::tcp ? "tcp" : "rdma"} + (ipv6 ? "6" : "");
}

/// A universal address ends with the two bytes of its port (RFC 5665, section 5.2.3.3).
std::optional<std::uint16_t> port_of(std::string_view universal) noexcept {
    unsigned port = 0;
    for (const unsigned shift : {0U, 8U}) {
        const std::size_t dot = universal.rfind('.');
        std::uint8_t part = 0;
        if (dot == std::string_view::npos ||
            std::from_chars(universal.data() + dot + 1, universal.data() + universal.size(), part).ec != std::errc{}) {
            return std::nullopt;
        }
        port |= unsigned{part} << shift;
        universal = universal.substr(0, dot);
    }
    return static_cast<std::uint16_t>(port);
}

struct search {
    std::uint32_t program;
    std::uint32_t version;
    std::string netid;
    clock::time_point deadline;
    std::optional<std::uint16_t> port = {};
};

/// Reads a dump one entry at a time, so that an endless one costs no memory, and time only until the deadline.
bool_t search_dump(XDR* stream, search* wanted) {
    for (bool_t more = FALSE; clock::now() < wanted->deadline && ::xdr_bool(stream, &more) != FALSE;) {
        if (more == FALSE) { return TRUE; }
        rpcb entry{};
        const bool whole = ::xdr_rpcb(stream, &entry) != FALSE;
        if (whole && entry.r_prog == wanted->program && entry.r_vers == wanted->version &&
            entry.r_netid == wanted->netid) {
            wanted->port = port_of(entry.r_addr);
        }
        ::xdr_free(as_routine(xdr_rpcb), &entry);
        if (!whole) { break; }
    }
    return FALSE;
}

}  // namespace

rpcbind_registration::~rpcbind_registration() {
    for (entry& each : entries_) {
        if (change_local(RPCBPROC_UNSET, each.program, each.version, std::move(each.netid), {}) ==
            errc::rpcbind_unreachable) {
            break;
        }
    }
}

std::error_code rpcbind_registration::add(std::uint32_t program, std::uint32_t version, const address& bound) {
    std::vector<std::string> hosts{bound.host.substr(0, bound.host.find('%'))};
    if (bound.host == "::") { hosts.emplace_back("0.0.0.0"); }
    for (const std::string& host : hosts) {
        entry added{program, version, netid_of(bound.scheme, host.find(':') != std::string::npos)};
        if (std::ranges::count(entries_, added) > 0) { continue; }
        entries_.reserve(entries_.size() + 1);
        const auto error = change_local(RPCBPROC_SET, program, version, added.netid,
                                        fmt::format("{}.{}.{}", host, bound.port / 256, bound.port % 256));
        if (error) { return error; }
        entries_.push_back(std::move(added));
    }
    return {};
}

result<std::uint16_t> rpcbind_look_up(const address& server, std::uint32_t program, std::uint32_t version,
                                      milliseconds timeout) {
    const auto addresses = detail::socket_address::resolve(server.host, rpcbind_port);
    if (!addresses) { return addresses.error(); }
    timeout = std::max(timeout, milliseconds{1});
    std::error_code failure = errc::rpcbind_unreachable;
    for (const detail::socket_address& each : *addresses) {
        // GETADDR answers only for the transport that it came by, and rpcbind does not listen on RDMA.
        search wanted{program, version, netid_of(server.scheme, each.family() == AF_INET6), clock::now() + timeout};
        if (!call_rpcbind(each.data(), each.size(), timeout, RPCBPROC_DUMP, as_routine(put_nothing), nullptr,
                          as_routine(search_dump), &wanted)) {
            continue;
        }
        if (wanted.port) { return *wanted.port; }
        failure = errc::not_registered;
    }
    return failure;
}

}  // namespace rpcrdma
