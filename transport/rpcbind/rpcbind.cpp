#include "transport/net/socket_address.hpp"
#include "transport/rpcbind/netid.hpp"
#include "transport/rpcbind/port_holder.hpp"
#include "transport/support/guard.hpp"
#include "xdr/src/exceptions.hpp"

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
/// The most mappings that are read for one version of one program, which has one for each netid.
constexpr std::size_t max_mappings = 64;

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

/// Makes one call to version 3 of rpcbind, on a connection of its own.
std::error_code call_rpcbind(const sockaddr* server, socklen_t size, milliseconds timeout, rpcproc_t procedure,
                             xdrproc_t put, void* arguments, xdrproc_t get, void* results) {
    const int descriptor = ::socket(server->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0) { return errno == EAFNOSUPPORT ? errc::rpcbind_unreachable : detail::errno_error(errno); }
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
    return answered ? std::error_code{} : errc::rpcbind_unreachable;
}

/// Only its local socket tells rpcbind who owns an entry.
std::error_code call_local(rpcproc_t procedure, xdrproc_t put, void* arguments, xdrproc_t get, void* results) {
    const sockaddr_un local{.sun_family = AF_UNIX, .sun_path = _PATH_RPCBINDSOCK};
    return call_rpcbind(reinterpret_cast<const sockaddr*>(&local), sizeof local, local_timeout, procedure, put,
                        arguments, get, results);
}

std::error_code change_local(rpcproc_t procedure, std::uint32_t program, std::uint32_t version, std::string netid,
                             std::string where) {
    std::string owner = std::to_string(::geteuid());
    rpcb change{program, version, netid.data(), where.data(), owner.data()};
    bool_t done = FALSE;
    if (const auto error = call_local(procedure, as_routine(xdr_rpcb), &change, as_routine(xdr_bool), &done)) {
        return error;
    }
    return done != FALSE ? std::error_code{} : errc::rpcbind_refused;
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

struct mapping {
    std::string netid;
    /// A universal address.
    std::string where;

    bool operator==(const mapping&) const = default;
};

struct search {
    std::uint32_t program;
    std::uint32_t version;
    clock::time_point deadline;
    std::vector<mapping> found = {};
    /// No exception may pass through libtirpc.
    std::error_code failure = {};
};

/// Reads a dump one entry at a time, so that an endless one costs no memory, and time only until the deadline.
bool_t search_dump(XDR* stream, search* wanted) {
    for (bool_t more = FALSE; clock::now() < wanted->deadline && ::xdr_bool(stream, &more) != FALSE;) {
        if (more == FALSE) { return TRUE; }
        rpcb entry{};
        const bool whole = ::xdr_rpcb(stream, &entry) != FALSE;
        if (whole && entry.r_prog == wanted->program && entry.r_vers == wanted->version &&
            wanted->found.size() < max_mappings) {
            try {
                wanted->found.push_back({entry.r_netid, entry.r_addr});
            } catch (...) { wanted->failure = detail::caught_error(); }
        }
        ::xdr_free(as_routine(xdr_rpcb), &entry);
        if (!whole) { break; }
    }
    return FALSE;
}

result<std::vector<mapping>> local_mappings(std::uint32_t program, std::uint32_t version) {
    search wanted{program, version, clock::now() + local_timeout};
    const auto error = call_local(RPCBPROC_DUMP, as_routine(put_nothing), nullptr, as_routine(search_dump), &wanted);
    if (error || wanted.failure) { return error ? error : wanted.failure; }
    return std::move(wanted.found);
}

detail::port_holder holder_of(const mapping& entry) {
    const std::optional<std::uint16_t> port = port_of(entry.where);
    if (!port) { return detail::port_holder::unknown; }
    const std::string host = entry.where.substr(0, entry.where.rfind('.', entry.where.rfind('.') - 1));
    const auto local = detail::socket_address::numeric(host, *port);
    return local ? detail::holder_of(entry.netid, *local) : detail::port_holder::unknown;
}

/// Returns what rpcbind is to hold for an address that a server has bound.
std::vector<mapping> mappings_for(const address& bound) {
    std::vector<std::string> hosts{bound.host.substr(0, bound.host.find('%'))};
    if (bound.host == "::") { hosts.emplace_back("0.0.0.0"); }
    std::vector<mapping> wanted;
    wanted.reserve(hosts.size());
    for (const std::string& host : hosts) {
        wanted.push_back({detail::netid_of(bound.scheme, host.find(':') != std::string::npos),
                          fmt::format("{}.{}.{}", host, bound.port / 256, bound.port % 256)});
    }
    return wanted;
}

/// Returns the netids of `others` whose entries must go before `wanted` can be set. Fails if a live server is in the
/// way.
result<std::vector<std::string>> stale_netids(const std::vector<mapping>& others, const std::vector<mapping>& wanted,
                                              bool beside) {
    std::vector<std::string> stale;
    for (const mapping& other : others) {
        const auto rival = std::ranges::find(wanted, other.netid, &mapping::netid);
        const bool is_in_the_way = rival != wanted.end();
        const detail::port_holder holder = holder_of(other);
        // An entry that names the port which we now have is that of the server before us.
        const bool is_inherited =
            is_in_the_way && port_of(rival->where) == port_of(other.where) && holder != detail::port_holder::another;
        if (holder == detail::port_holder::nobody || is_inherited) {
            stale.push_back(other.netid);
            continue;
        }
        if (is_in_the_way && other != *rival) { return errc::rpcbind_refused; }
        if (!is_in_the_way && !beside && holder == detail::port_holder::another) { return errc::rpcbind_refused; }
    }
    return stale;
}

}  // namespace

rpcbind_registration::~rpcbind_registration() { withdraw(); }

std::error_code rpcbind_registration::add(std::uint32_t program, std::uint32_t version, const address& bound) {
    return add(program, version, bound, false);
}

std::error_code rpcbind_registration::add_beside(std::uint32_t program, std::uint32_t version, const address& bound) {
    return add(program, version, bound, true);
}

void rpcbind_registration::withdraw() noexcept { withdraw_to(0); }

std::error_code rpcbind_registration::add(std::uint32_t program, std::uint32_t version, const address& bound,
                                          bool beside) {
    const auto is_added = [&](const mapping& any) {
        return std::ranges::any_of(entries_, [&](const entry& each) {
            return each.program == program && each.version == version && each.netid == any.netid;
        });
    };
    const std::size_t before = entries_.size();
    std::error_code error;
    try {
        std::vector<mapping> wanted = mappings_for(bound);
        std::erase_if(wanted, is_added);
        if (wanted.empty()) { return {}; }
        auto others = local_mappings(program, version);
        if (!others) { return others.error(); }
        std::erase_if(*others, is_added);
        const auto stale = stale_netids(*others, wanted, beside);
        if (!stale) { return stale.error(); }
        // rpcbind keeps an entry that another user owns, and then refuses ours if that is in its way.
        for (const std::string& netid : *stale) {
            static_cast<void>(change_local(RPCBPROC_UNSET, program, version, netid, {}));
        }

        entries_.reserve(before + wanted.size());
        for (const mapping& each : wanted) {
            entry added{program, version, each.netid, each.where, holder_of(each) == detail::port_holder::another};
            error = change_local(RPCBPROC_SET, program, version, each.netid, each.where);
            if (error) { break; }
            entries_.push_back(std::move(added));
        }
    } catch (...) { error = detail::caught_error(); }
    if (error) { withdraw_to(before); }
    return error;
}

/// A server that has stopped listening may find that its successor has started, even on the same port.
void rpcbind_registration::withdraw_to(std::size_t count) noexcept {
    bool answers = true;
    for (; entries_.size() > count; entries_.pop_back()) {
        if (!answers) { continue; }
        detail::ignoring_exceptions([&, &last = entries_.back()] {
            const mapping ours{last.netid, last.where};
            const auto present = local_mappings(last.program, last.version);
            answers = present.error() != errc::rpcbind_unreachable;
            if (!present || std::ranges::count(*present, ours) == 0) { return; }
            if (!last.by_proxy && holder_of(ours) == detail::port_holder::another) { return; }
            static_cast<void>(change_local(RPCBPROC_UNSET, last.program, last.version, last.netid, {}));
        });
    }
}

result<std::uint16_t> rpcbind_look_up(const address& server, std::uint32_t program, std::uint32_t version,
                                      milliseconds timeout) {
    const auto addresses = detail::socket_address::resolve(server.host, rpcbind_port);
    if (!addresses) { return addresses.error(); }
    timeout = std::max(timeout, milliseconds{1});
    std::error_code failure;
    for (const detail::socket_address& each : *addresses) {
        // GETADDR answers only for the transport that it came by, and rpcbind does not listen on RDMA.
        search wanted{program, version, clock::now() + timeout};
        const std::error_code error = call_rpcbind(each.data(), each.size(), timeout, RPCBPROC_DUMP,
                                                   as_routine(put_nothing), nullptr, as_routine(search_dump), &wanted);
        if (error || wanted.failure) {
            if (!failure) { failure = error ? error : wanted.failure; }
            continue;
        }
        const std::string netid = detail::netid_of(server.scheme, each.family() == AF_INET6);
        const auto found = std::ranges::find(wanted.found, netid, &mapping::netid);
        if (const auto port = found != wanted.found.end() ? port_of(found->where) : std::nullopt) { return *port; }
        failure = errc::not_registered;
    }
    return failure;
}

}  // namespace rpcrdma
