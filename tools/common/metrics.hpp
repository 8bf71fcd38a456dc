#pragma once

#include "tools/common/own_counter.hpp"

#include <rpcrdma/statistics.hpp>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace tools {

/// Serves statistics by HTTP, on a thread of its own, for as long as it lives.
class metrics_server {
public:
    using snapshot_source = std::function<rpcrdma::snapshot()>;
    using counter_source = std::function<std::vector<own_counter>()>;

    /// The sources run on that thread. Throws a std::runtime_error that names what it could not bind.
    metrics_server(const rpcrdma::address& local, snapshot_source take, counter_source take_own = {});
    metrics_server(const metrics_server&) = delete;
    metrics_server& operator=(const metrics_server&) = delete;
    ~metrics_server();

    /// Where Prometheus finds the totals.
    [[nodiscard]] const std::string& url() const noexcept { return url_; }

private:
    class parts;

    std::unique_ptr<parts> parts_;
    std::string url_;
};

}  // namespace tools
