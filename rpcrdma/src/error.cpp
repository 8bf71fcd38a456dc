#include <rpcrdma/error.hpp>

#include <boost/system/error_code.hpp>

#include <string>
#include <string_view>

namespace rpcrdma {
namespace {

constexpr std::string_view describe(errc code) noexcept {
    using enum errc;
    switch (code) {
    case bad_address: return "the address is malformed; write it as rdma://host, rdma://host:port or rdma://[::1]:port";
    case bad_scheme: return "the address names no known transport; start it with rdma://, verbs://, iwarp:// or tcp://";
    case bad_port: return "the address's port is not a number from 0 to 65535";
    case bad_threshold: return "an inline threshold must be from 1 KiB to 256 KiB";
    case bad_credits: return "credits must be from 1 to 16384";
    case bad_limit: return "a size, count or time limit in the options is zero or out of range";

    case host_not_found: return "the host name has no address; check its spelling, or give an IP address";
    case no_device:
        return "there is no RDMA device; use iwarp, which needs none, or add a software one with "
               "`rdma link add siw0 type siw netdev eth0`";
    case verbs_left_out: return "this build has no verbs; use iwarp, or configure it with -DRPCRDMA_VERBS=ON";
    case process_changed:
        return "the kernel refuses RDMA descriptors that were opened before a fork() or a change of user; to act as "
               "callers, replace seteuid() by rpcrdma_thread_seteuid() or setfsuid(), on a thread that runs no loop";
    case not_a_listener:
        return "the descriptor is not a listening TCP socket, or the transport is verbs, which has none";
    case transparency_refused:
        return "connecting from a client's own address needs CAP_NET_ADMIN, and a server address of the same family";
    case identity_refused:
        return "the thread cannot act as that user; it needs CAP_SETUID and CAP_SETGID, and ids that its namespace "
               "maps";
    case bad_source:
        return "a source must be an address of this host, written as numbers and of the server's family; see `ip "
               "address`";
    case stale_connection:
        return "the server still knows this queue pair from an earlier connection (reject reason 10)";
    case queue_pair_failed:
        return "the queue pair could not be connected; check the GID, the MTU and the neighbour entry, as `rpcping "
               "doctor HOST` does";
    case parameters_refused:
        return "the RDMA device or the kernel refused the connection's parameters; try a lower read_depth, or the "
               "fabric's defaults";
    case no_device_for_address:
        return "no RDMA device reaches that address; use an address on an interface that `rdma link` lists, or iwarp";
    case no_route: return "there is no route to the host; check the address and `ip route`";
    case address_in_use:
        return "the port is in use; stop what listens there or choose another (siw and iwarp share ports)";
    case address_not_local: return "the address to listen on is not one of this host's; see `ip address`";
    case port_needs_privilege: return "a port below 1024 needs CAP_NET_BIND_SERVICE; grant that, or use a higher one";
    case no_reserved_port:
        return "every port from 665 to 1023 has a connection to that server; let it take higher ones";
    case connection_refused:
        return "the connection was refused; check that a server listens on that port with that transport";
    case connection_rejected: return "the server rejected the connection; its log may say why";
    case connect_timed_out: return "the host did not answer in time; check the address and any firewall on the way";
    case not_iwarp:
        return "the port does not speak iWARP, and may speak plain TCP RPC; use the server's RDMA port, usually 20049";
    case handshake_timed_out:
        return "the port took a TCP connection but did not answer iWARP's MPA Request, and may speak plain TCP RPC; "
               "use the server's RDMA port, usually 20049";
    case handshake_failed: return "the peer needs an iWARP feature that is not supported, such as MPA markers";
    case device_too_small: return "the device's queues are too small for even one credit";
    case windows_unsupported: return "the device has no type 2 memory windows; choose per-call registration";
    case rpcbind_unreachable: return "rpcbind does not answer on that host; start it, or give the port yourself";
    case rpcbind_refused: return "rpcbind has that program registered for another server; see `rpcinfo`";
    case not_registered: return "rpcbind knows no port for that program, version and transport; give the port yourself";

    case memlock_exhausted:
        return "registering memory hit the locked-memory limit; raise `ulimit -l`, or lower the credits or sizes";
    case pin_budget_exhausted: return "registering memory would pass the budget; raise max_pinned_bytes";
    case registration_failed: return "the device refused to register the memory";
    case out_of_memory: return "the process ran out of memory; free some, or raise `ulimit -v` or its cgroup's limit";
    case pool_exhausted: return "a pool of buffers is at its limit; keep fewer buffers or raise max_pool_bytes";
    case descriptors_exhausted: return "there are too many open files; raise `ulimit -n`, or have fewer connections";
    case threads_exhausted:
        return "no thread could be started; raise `ulimit -u` or the cgroup's pids.max, or `ulimit -v` for its stack";
    case unexpected_exception: return "an unexpected exception was thrown, most likely by a callback";
    case kerberos_left_out: return "this build has no Kerberos; configure it with -DRPCRDMA_KERBEROS=ON";
    case kerberos_failed:
        return "Kerberos could not make a context, or the server takes none; see KRB5_TRACE=/dev/stderr and its log";
    case no_ticket: return "there is no Kerberos ticket, or it has expired; run `kinit`";
    case no_kdc: return "no KDC of the realm answers; check /etc/krb5.conf and the network";
    case unknown_service:
        return "the KDC knows no such service; name the server as its principal does, such as nfs/filer.example.com";
    case wrong_key:
        return "the server has no key for its ticket, or an old one; compare `kvno` with `klist -k` on the server";
    case clock_skew:
        return "the clocks of client, server and KDC differ by more than Kerberos allows; synchronise them";
    case bad_keytab: return "the keytab cannot be read, or has no key; check it with `klist -k`";
    case backlog_full: return "too many calls are waiting; make fewer at once or raise max_calls";
    case xid_in_use: return "another call with that XID is in flight";
    case call_too_large: return "the call or the bound of its reply is above max_message_bytes";
    case too_many_segments: return "the call's chunk lists do not fit in its header; raise the inline thresholds";
    case credentials_too_large: return "credentials and verifiers hold at most 400 bytes";
    case timed_out_unsent: return "the call timed out before it could be sent; the server has not seen it";
    case closed_unsent: return "the client or the connection was closed before the call was sent";
    case callback_too_large: return "a callback must fit inline; see peer::max_call_bytes(), or raise the thresholds";
    case not_a_client: return "only a server can send a callback; a client calls with async_call()";

    case wrong_transport_version: return "the server does not speak RPC-over-RDMA version 1 (ERR_VERS)";
    case wrong_rpc_version: return "the server does not speak RPC version 2";
    case auth_error: return "the server refused the call's credentials";
    case program_unavailable: return "the server does not serve that program; check the number and the port";
    case version_unavailable: return "the server does not serve that version of the program";
    case procedure_unavailable: return "that version of the program has no such procedure";
    case garbage_arguments: return "the server could not decode the arguments";

    case timed_out: return "no reply came in time; the call may have run";
    case connection_lost: return "the connection was lost before the reply came; the call may have run";
    case closed: return "the connection was closed from this side; a call in flight may have run";
    case chunk_error:
        return "the server could not use the call's chunks (ERR_CHUNK): the call is above its limits, or the reply "
               "above the bound given for it; the call may have run";
    case system_error: return "the server failed while serving the call (SYSTEM_ERR); the call may have run";
    case bad_reply: return "the server's reply is malformed or does not match the chunks that were offered";
    case bad_results: return "the results do not decode; check the procedure's types and reply bound";
    case forged_reply:
        return "the reply's signature or encryption is wrong, so it may have been changed; the call may have run";
    case call_discarded: return "the call was a replay, or below the sequence window of RPCSEC_GSS, and got no reply";
    case results_dropped: return "the call has run, but there was no memory for its results; raise max_pool_bytes";

    case peer_closed: return "the peer closed the connection";
    case peer_overran_credits: return "the peer sent more calls than it had credits for";
    case peer_invalidated_wrong_key: return "the peer invalidated an rkey that was not its to invalidate";
    case chunks_abandoned: return "a call was given up, and only closing the connection could take back its memory";
    case window_abandoned: return "every credit was held by a call that had timed out";
    case request_dropped: return "the server dropped a call";
    case record_too_large:
        return "the peer sent a record above max_message_bytes, or does not speak plain TCP RPC, as a proxy that we "
               "were not told of";
    case peer_stalled: return "the peer stopped reading or sending for longer than stall_timeout";
    case peer_silent: return "the server did not answer the keep-alive call";
    case peer_dead: return "the peer's host has not answered, or taken any data, for longer than stall_timeout";
    case memory_reclaimed:
        return "the peer had stalled with memory that another host needed; to keep such peers, raise max_held_bytes";
    case displaced: return "the connection made room for another host's; to keep both, raise max_connections";
    case bad_proxy_header:
        return "the proxy's header is not a whole one of PROXY protocol version 2; in haproxy, use send-proxy-v2";
    case reply_too_large:
        return "the reply fits neither inline nor in the chunks that the client offered, so the client got ERR_CHUNK; "
               "send no more than it asked for, and mark the DDP-eligible results";
    case replies_cut:
        return "a connection closed before its client had every reply; unless it was lost, give the shutdown more time";
    case not_admitted: return "the server does not admit clients from that address";
    case device_removed: return "the RDMA device was removed or lost its address";
    }
    return "unknown rpcrdma error";
}

/// Returns the errno that the system gives for the same cause, or 0.
constexpr int errno_of(errc code) noexcept {
    using enum errc;
    switch (code) {
    case bad_address:
    case bad_scheme:
    case bad_port:
    case bad_threshold:
    case bad_credits:
    case bad_limit:
    case parameters_refused: return EINVAL;
    case no_device:
    case no_device_for_address:
    case verbs_left_out:
    case device_removed: return ENODEV;
    case no_route: return EHOSTUNREACH;
    case address_in_use: return EADDRINUSE;
    case address_not_local:
    case bad_source: return EADDRNOTAVAIL;
    case port_needs_privilege:
    case process_changed: return EACCES;
    case transparency_refused:
    case identity_refused: return EPERM;
    case connection_refused:
    case stale_connection:
    case connection_rejected: return ECONNREFUSED;
    case connect_timed_out:
    case handshake_timed_out:
    case timed_out_unsent:
    case timed_out:
    case peer_dead: return ETIMEDOUT;
    case connection_lost:
    case peer_closed: return ECONNRESET;
    case call_too_large:
    case callback_too_large:
    case chunk_error:
    case reply_too_large: return EMSGSIZE;
    case out_of_memory:
    case pool_exhausted: return ENOMEM;
    case descriptors_exhausted: return EMFILE;
    default: return 0;
    }
}

/// Boost's category is the true one, and the standard one stands for it. The other way round, Boost would wrap each
/// code and give it another value().
class category final : public boost::system::error_category {
public:
    [[nodiscard]] const char* name() const noexcept override { return "rpcrdma"; }
    [[nodiscard]] std::string message(int code) const override { return std::string{describe(errc{code})}; }
    [[nodiscard]] boost::system::error_condition default_error_condition(int code) const noexcept override {
        const int error_number = errno_of(errc{code});
        if (error_number == 0) { return {code, *this}; }
        return {error_number, boost::system::generic_category()};
    }
};

}  // namespace

const std::error_category& error_category() noexcept {
    static const category instance;
    static const std::error_category& standard = instance;
    return standard;
}

bool may_have_run(std::error_code error) noexcept {
    // The other categories speak of encoding and connecting, which come before sending.
    return !error || error == std::errc::operation_canceled ||
           (error.category() == error_category() && error.value() >= static_cast<int>(errc::timed_out));
}

}  // namespace rpcrdma
