#pragma once
/// The checks of `rpcping doctor`.

#include "host_facts.hpp"
#include "settings.hpp"

namespace rpcping {

enum class verdict : std::uint8_t { ok, skipped, warning, failed };

struct diagnosis {
    std::string check;
    verdict result;
    std::string seen;
    std::string cure = {};
};

using diagnoses = std::vector<diagnosis>;

diagnoses check_host(const host_facts& host);
/// Checks that a device has `source`, the address from which the server is reached.
diagnosis check_route(const host_facts& host, const std::string& source);

/// Connects to the server and calls it in every form. `statistics` gets the client's, as JSON.
diagnoses check_server(const doctor_settings& settings, std::string& statistics);

}  // namespace rpcping
