#pragma once

#include <rpcrdma/detail/export.h>

#include <system_error>

namespace rpcrdma {

/// What can go wrong. Each message names the cause and, where there is one, the cure. The list may grow.
/// A code keeps its value() in a `boost::system::error_code`, and equals the `std::errc` of the same meaning.
enum class errc {
    // Addresses and options.
    bad_address = 1,
    bad_scheme,
    bad_port,
    bad_threshold,
    bad_credits,
    bad_limit,

    // Listening and connecting. A call that ends with one of these was never sent.
    host_not_found = 20,
    no_device,
    no_device_for_address,
    no_route,
    address_in_use,
    address_not_local,
    port_needs_privilege,
    connection_refused,
    connection_rejected,
    connect_timed_out,
    not_iwarp,
    handshake_timed_out,
    handshake_failed,
    device_too_small,
    windows_unsupported,
    rpcbind_unreachable,
    rpcbind_refused,
    not_registered,
    no_reserved_port,
    verbs_left_out,
    process_changed,
    not_a_listener,
    transparency_refused,
    identity_refused,
    bad_source,
    stale_connection,
    queue_pair_failed,
    parameters_refused,

    // Other failures of a call that was never sent.
    memlock_exhausted = 50,
    pin_budget_exhausted,
    registration_failed,
    out_of_memory,
    backlog_full,
    xid_in_use,
    call_too_large,
    too_many_segments,
    credentials_too_large,
    timed_out_unsent,
    closed_unsent,
    callback_too_large,
    not_a_client,
    pool_exhausted,
    descriptors_exhausted,
    threads_exhausted,
    unexpected_exception,
    kerberos_left_out,
    kerberos_failed,
    no_ticket,
    no_kdc,
    unknown_service,
    wrong_key,
    clock_skew,
    bad_keytab,

    // The server refused the call and did not run it.
    wrong_transport_version = 80,
    wrong_rpc_version,
    auth_error,
    program_unavailable,
    version_unavailable,
    procedure_unavailable,
    garbage_arguments,

    // The call may have run.
    timed_out = 100,
    connection_lost,
    closed,
    chunk_error,
    system_error,
    bad_reply,
    bad_results,
    results_dropped,
    forged_reply,

    // Why a connection ended. Its calls end with connection_lost.
    peer_closed = 130,
    peer_overran_credits,
    peer_invalidated_wrong_key,
    chunks_abandoned,
    window_abandoned,
    request_dropped,
    device_removed,
    record_too_large,
    not_admitted,
    peer_stalled,
    peer_silent,
    replies_cut,
    peer_dead,
    memory_reclaimed,
    displaced,
    bad_proxy_header,

    // Why a reply was not delivered.
    reply_too_large = 170,
    call_discarded,
};

RPCRDMA_API const std::error_category& error_category() noexcept;

inline std::error_code make_error_code(errc code) noexcept { return {static_cast<int>(code), error_category()}; }

/// Whether the server may have run a call that ended with `error`. If not, it is always safe to call again.
/// It is true for a call that was cancelled.
RPCRDMA_API bool may_have_run(std::error_code error) noexcept;

}  // namespace rpcrdma

template <>
struct std::is_error_code_enum<rpcrdma::errc> : std::true_type {};
