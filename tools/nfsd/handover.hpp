#pragma once
/// A server that is ending gives up its ports at once, but goes on with the calls that it has. Their clients may send
/// them again to the next server, and then make newer changes, which the old one would overwrite. So the next changes
/// nothing until the old one has gone. They meet by a lock on the export's root, which the kernel ends with its holder.

#include <rpcrdma/options.hpp>

namespace nfsd {

/// The announcement lasts for as long as `root` is open.
void announce_ending(int root) noexcept;
/// Waits for at most a minute.
void wait_for_ending_servers(int root, const rpcrdma::log_sink& log);

}  // namespace nfsd
