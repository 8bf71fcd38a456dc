#include "gateway.hpp"

#include "bridge.hpp"
#include "tools/common/loop_threads.hpp"
#include "tools/common/serving.hpp"

#include <unordered_map>

namespace gateway {
namespace {

/// An RDMA client's chunks say how large a reply it expects. On TCP only the arguments can.
std::size_t reply_bytes_of(const rpcrdma::request& call) {
    if (call.connection().remote.scheme == rpcrdma::transport::tcp) {
        return binding_of(call.program(), call.version(), call.procedure(), call.credential())
            .bytes_asked(call.arguments());
    }
    std::size_t bytes = call.max_results_bytes() > call.connection().inline_send_bytes ? call.max_results_bytes() : 0;
    for (std::size_t index = 0; index < call.write_chunks(); ++index) {
        bytes += call.write_chunk_bytes(index).value_or(0);
    }
    return bytes;
}

rpcrdma::server_options options_of(const settings& chosen) {
    rpcrdma::server_options options = tools::options_of(chosen.connection, chosen.limits, chosen.allowed);
    options.measure_latency = chosen.metrics.has_value();
    return options;
}

/// The bridges of one thread, which alone uses it.
class lane {
public:
    lane(boost::asio::any_io_executor executor, shared_state& shared)
        : executor_{std::move(executor)}, shared_{shared} {}

    /// A call goes to the server only once its client's share of memory has room for the reply.
    void serve(rpcrdma::request call) {
        call.reserve(reply_bytes_of(call), [this](rpcrdma::request ready) {
            if (ready.is_abandoned()) { return ready.drop(); }
            forward(std::move(ready));
        });
    }

    void forward(rpcrdma::request call) {
        const rpcrdma::peer client = call.peer();
        if (!bridges_.contains(client.id())) {
            client.on_close([this, id = client.id()] { on_client_gone(id); });
            bridges_.emplace(client.id(), std::make_shared<bridge>(executor_, client, call.memory(), shared_));
        }
        bridges_.at(client.id())->forward(std::move(call));
    }

    /// Closes every bridge, so that the thread's loop runs out of work.
    void close() noexcept {
        for (const auto& [id, each] : std::exchange(bridges_, {})) { each->close(); }
        for (const auto& each : std::exchange(lingering_, {})) {
            if (const auto alive = each.lock()) { alive->close(); }
        }
    }

private:
    void on_client_gone(std::uint64_t id) noexcept {
        const auto ended = bridges_.extract(id);
        if (!ended) { return; }
        std::erase_if(lingering_, [](const std::weak_ptr<bridge>& each) { return each.expired(); });
        try {
            lingering_.push_back(ended.mapped());
            ended.mapped()->linger();
        } catch (const std::bad_alloc&) { ended.mapped()->close(); }
    }

    boost::asio::any_io_executor executor_;
    shared_state& shared_;
    std::unordered_map<std::uint64_t, std::shared_ptr<bridge>> bridges_;
    std::vector<std::weak_ptr<bridge>> lingering_;
};

/// A pointer, because glibc aborts if it has no memory to register the destructor of a thread_local.
thread_local lane* this_lane = nullptr;

}  // namespace

struct front::parts {
    explicit parts(const settings& given) : shared{given} {}

    shared_state shared;
    const settings& chosen = shared.chosen;
    std::deque<lane> lanes;
    tools::loop_threads loops{chosen.threads, chosen.connection.log};
    rpcrdma::server server{loops.executors(), options_of(chosen)};
};

front::front(const settings& chosen) : parts_{std::make_unique<parts>(chosen)} {
    for (const auto& each : parts_->loops.executors()) {
        boost::asio::post(each, [own = &parts_->lanes.emplace_back(each, parts_->shared)] { this_lane = own; });
    }
    parts_->server.serve_others([](rpcrdma::request call) { this_lane->serve(std::move(call)); });
    for (const rpcrdma::address& local : chosen.listen) {
        for (rpcrdma::address& bound : tools::listen(parts_->server, local, "--listen")) {
            addresses_.push_back(std::move(bound));
        }
    }
    tools::require_all_inherited_taken();
}

front::~front() {
    parts_->server.close();
    try {
        for (const auto& each : parts_->loops.executors()) {
            boost::asio::post(each, [] { this_lane->close(); });
        }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): bridges that linger end by their timers.
    }
}

void front::drain() { tools::shut_down(parts_->server, parts_->chosen.limits, parts_->chosen.connection.log); }

rpcrdma::snapshot front::statistics() const { return tools::statistics_of(parts_->server); }

}  // namespace gateway
