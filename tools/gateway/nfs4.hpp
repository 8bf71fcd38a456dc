#pragma once
/// COMPOUND in NFSv4.0, 4.1 and 4.2, with extended attributes (RFC 7530, RFC 5661, RFC 7862 and RFC 8276).

#include "shapes.hpp"

namespace gateway::nfs4 {

void compound_arguments(walk& way);
void compound_results(walk& way);

/// Whether the COMPOUND is of NFSv4.0 and changes a file or the server's state. Later versions have their sessions for
/// that.
bool must_run_once(const xdr::message& arguments);

/// Returns the sum of what the COMPOUND's READs and READDIRs ask for.
std::size_t bytes_asked(const xdr::message& arguments);

/// What a client's connection can carry, as whole RPC messages.
struct channel_limits {
    std::size_t message_bytes;
    std::size_t callback_bytes;
    std::size_t callback_reply_bytes;
};

/// Changes a COMPOUND that makes or binds a session: its sizes are lowered to `limits`, and it no longer tells a server
/// on TCP that its connection is RDMA (RFC 8267, sections 6.5.1 and 6.6).
void fit_session(const xdr::message& arguments, const channel_limits& limits);

}  // namespace gateway::nfs4
