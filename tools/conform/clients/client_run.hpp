#pragma once
/// A run against a client.

#include "tools/conform/finding.hpp"
#include "tools/conform/run_settings.hpp"

#include <rpcrdma/address.hpp>

namespace conform {

struct client_settings {
    /// Where to listen.
    rpcrdma::address local;
    /// With 0, the system chooses.
    std::uint16_t mount_port = 0;
    /// For the client to start its work.
    std::chrono::milliseconds wait = std::chrono::minutes{5};
};

struct client_outcome {
    std::string host;
    /// Why the run is incomplete. Empty if it is not.
    std::string shortfall;
};

/// What --list prints, and what --only and --expect may name.
std::vector<rule> client_rules();

/// Says on standard error what the client is to do, and makes the selected checks. Throws if it cannot check at all.
client_outcome check_client(const client_settings& chosen, const run_settings& shared, const finding_sink& found);

}  // namespace conform
