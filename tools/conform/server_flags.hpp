#pragma once

#include "server_run.hpp"

namespace tools {
class flag_parser;
}

namespace conform {

/// Throws std::invalid_argument, also for a URL of `tcp`.
rpcrdma::address parse_rdma_url(const std::string& url);
/// Adds the URL, and the flags that mean something only in a run against a server.
void add_server_flags(tools::flag_parser& app, server_settings& chosen, run_settings& shared);
/// Checks those flags against each other before a run, and parses the URL. Throws std::invalid_argument.
void cross_check(server_settings& chosen);

}  // namespace conform
