#include "gateway.hpp"

#include "bridge.hpp"
#include "tools/common/loop_threads.hpp"
#include "tools/common/serving.hpp"

#include <unordered_map>

namespace gateway {
namespace {

/// The bridges of one thread.
struct lane {
    boost::asio::any_io_executor home;
    std::unordered_map<std::uint64_t, std::shared_ptr<bridge>> bridges;
};

thread_local lane this_lane;

void serve(const settings& chosen, rpcrdma::request call) {
    const rpcrdma::peer client = call.peer();
    auto found = this_lane.bridges.find(client.id());
    if (found == this_lane.bridges.end()) {
        client.on_close([id = client.id()] {
            if (const auto ended = this_lane.bridges.extract(id)) { ended.mapped()->close(); }
        });
        found = this_lane.bridges.emplace(client.id(), std::make_shared<bridge>(this_lane.home, client, chosen)).first;
    }
    found->second->forward(std::move(call));
}

}  // namespace

struct front::parts {
    explicit parts(settings given) : chosen{std::move(given)} {}

    settings chosen;
    tools::loop_threads loops{chosen.threads, chosen.connection.log};
    rpcrdma::server server{loops.executors(), tools::options_of(chosen.connection, chosen.limits, chosen.allowed)};
};

front::front(const settings& chosen) : parts_{std::make_unique<parts>(chosen)} {
    for (const auto& each : parts_->loops.executors()) {
        boost::asio::post(each, [each] { this_lane.home = each; });
    }
    parts_->server.serve_others(std::bind_front(serve, std::cref(parts_->chosen)));
    for (const rpcrdma::address& local : chosen.listen) {
        for (rpcrdma::address& bound : tools::listen(parts_->server, local, "--listen")) {
            addresses_.push_back(std::move(bound));
        }
    }
}

front::~front() = default;

void front::drain() { tools::shut_down(parts_->server, parts_->chosen.limits, parts_->chosen.connection.log); }

rpcrdma::snapshot front::statistics() const { return tools::statistics_of(parts_->server); }

}  // namespace gateway
