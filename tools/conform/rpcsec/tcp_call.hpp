#pragma once

#include "tools/conform/probe.hpp"

#include <rpcrdma/result.hpp>

namespace conform::rpcsec {

/// Sends one short call to that TCP port of the server's host, and returns the first two words of the RPC message that
/// comes back. It blocks, for at most the server's timeout.
rpcrdma::result<words> call_over_tcp(const target& server, std::uint16_t port, const words& call);

}  // namespace conform::rpcsec
