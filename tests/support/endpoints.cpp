#include "tests/support/endpoints.hpp"

namespace rpcrdma::test {

test_server::test_server(world& place, const server_options& options, std::uint16_t port)
    : place_{place}, service_{[this](std::chrono::milliseconds wait, std::function<void()> then) {
          timers_.push_back(place_.event_loop()->make_timer(std::move(then)));
          timers_.back()->set(place_.event_loop()->now() + wait);
      }} {
    core_.emplace(std::vector{place.event_loop()}, place.devices(sim::role::server, options.connection), options);
    core_->serve(ping::program, ping::version, [this](request call) {
        ++pings_run;
        service_(std::move(call));
    });
    core_->serve(manual_program, ping::version, [this](request call) { requests.push_back(std::move(call)); },
                 {{cached_procedure}});
    address local = place.local();
    local.port = port;
    bound = core_->listen(local).value().front();
    place.settle();
}

test_server::~test_server() {
    core_.reset();
    place_.settle();
}

request test_server::next_request() {
    REQUIRE(place_.run_until([this] { return !requests.empty(); }));
    request next = std::move(requests.front());
    requests.pop_front();
    return next;
}

test_client::test_client(world& place, const address& server, const client_options& options)
    : test_client(place, std::vector{server}, options) {}

test_client::test_client(world& place, const std::vector<address>& servers, const client_options& options)
    : core{std::make_shared<detail::client_core>(place.event_loop(),
                                                 place.devices(sim::role::client, options.connection), servers,
                                                 ping::program, ping::version, options)},
      place_{place} {}

test_client::~test_client() {
    core->close();
    core.reset();
    place_.settle();
}

const connection_info& test_client::info() const {
    REQUIRE(core->connection() != nullptr);
    return core->connection()->info();
}

xdr::bytes on_heap(std::size_t size, std::uint32_t seed) {
    xdr::bytes memory = xdr::bytes::allocate(size);
    fill(memory.span(), seed);
    return memory;
}

xdr::bytes in_pool(const xdr::pool& memory, std::size_t size, std::uint32_t seed) {
    xdr::bytes taken = memory.take(size);
    fill(taken.span(), seed);
    return taken;
}

}  // namespace rpcrdma::test
