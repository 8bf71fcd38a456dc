#pragma once

#include "tests/fuzz/input.hpp"

#include <rpcrdma/address.hpp>

namespace rpcrdma::fuzz {

/// Sends the input to a ping server on loopback, and leaves. At each "||||" it lets the server act before it sends
/// more. Returns whether a handler ran. The bits of the first byte say how the peer behaves:
///
///     0x01  it resets the connection            0x04  it leaves before the server has seen its last bytes
///     0x02  it shuts its side, and waits for    0x08  it reads nothing
///           the server to close                 0x10  `admit` says no       0x20  `admit` throws
///
/// Meanwhile the server must answer another client, and afterwards hold nothing of the peer's.
bool whole_server(transport kind, input bytes);

}  // namespace rpcrdma::fuzz
