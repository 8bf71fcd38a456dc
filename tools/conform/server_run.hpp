#pragma once
/// A run against a server.

#include "finding.hpp"
#include "rpcsec/settings.hpp"
#include "run_settings.hpp"

#include <rpcrdma/address.hpp>

#include <optional>

namespace conform {

struct server_settings {
    std::string url;
    rpcrdma::address server;
    std::string exported;
    /// Empty for NFSv3.
    std::optional<std::uint32_t> nfs4_minor_version;
    std::optional<std::uint16_t> mount_port;
    std::optional<std::uint32_t> program;
    std::uint32_t version = 1;
    std::vector<std::string> sources;
    rpcsec::settings security;
};

/// What --list prints, and what --only and --expect may name.
std::vector<rule> server_rules();

/// Makes the selected checks, and returns the server's name for the report. Throws if it cannot check.
std::string check_server(const server_settings& chosen, const run_settings& shared, const finding_sink& found);

}  // namespace conform
