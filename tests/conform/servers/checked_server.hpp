#pragma once

#include "tests/conform/servers/flawed_device.hpp"
#include "tests/support/endpoints.hpp"
#include "tools/conform/server_checks.hpp"

#include <set>

namespace rpcrdma::test {

using names = std::set<std::string_view>;

inline bool includes(const names& all, const names& some) { return std::ranges::includes(all, some); }

struct verdicts {
    names failed;
    names skipped;
};

/// The library's server on a simulated device that has a flaw, and the checker's way to it.
class checked_server {
    sim_world place_{with_windows()};
    std::shared_ptr<detail::provider> theirs_;
    std::shared_ptr<detail::provider> ours_ = place_.net.make_provider(place_.client_device);
    detail::server_core server_;

public:
    checked_server(const flaw& wrong, std::uint32_t program, std::uint32_t version, request_handler handler,
                   const server_options& options = {});
    checked_server(const checked_server&) = delete;
    checked_server& operator=(const checked_server&) = delete;
    ~checked_server();

    /// Makes the checks whose names start so. Each failure must explain itself.
    static verdicts check(const conform::subject& on, std::string_view start = "");

    conform::target way;
};

}  // namespace rpcrdma::test
