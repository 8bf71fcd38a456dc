#include "tests/sim/network.hpp"

#include "tests/sim/endpoint.hpp"

namespace rpcrdma::sim {
namespace {

// The dynamic ports (RFC 6335, section 6).
constexpr std::uint32_t first_dynamic_port = 49152;
constexpr std::uint32_t dynamic_ports = 16384;

}  // namespace

std::error_code fault_plan::strike(step at, role side) noexcept {
    std::error_code error;
    for (auto& [planned, calls] : planned_) {
        if (planned.at != at || planned.side.value_or(side) != side) { continue; }
        ++calls;
        if (calls == planned.nth || (planned.persistent && calls > planned.nth)) { error = planned.error; }
    }
    if (error) { ++fired_; }
    return error;
}

network::network(detail::loop& event_loop)
    : loop_{event_loop}, timer_{event_loop.make_timer([this] { deliver_due(); })} {}

network::endpoint_id network::join(endpoint& member) {
    endpoints_.emplace(++last_id_, &member);
    return last_id_;
}

endpoint* network::find(endpoint_id id) const noexcept {
    const auto found = endpoints_.find(id);
    return found != endpoints_.end() ? found->second : nullptr;
}

std::uint16_t network::pick_port() noexcept {
    for (;;) {
        const auto port = static_cast<std::uint16_t>(first_dynamic_port + ports_picked_++ % dynamic_ports);
        if (!listeners.contains(port)) { return port; }
    }
}

void network::schedule(detail::time_point when, endpoint_id target, std::function<void(endpoint&)> event) {
    const auto placed = under_way_.emplace(when, delivery{target, std::move(event)});
    if (placed == under_way_.begin()) { set_timer(); }
}

void network::thaw() {
    frozen_ = false;
    set_timer();
}

void network::resume(const std::string& host) {
    auto held = paused_.extract(host);
    if (!held) { return; }
    // Among events of one time, those that were held are the older.
    held.mapped().merge(under_way_);
    under_way_.swap(held.mapped());
    set_timer();
}

void network::deliver_due() {
    while (!frozen_ && !under_way_.empty() && under_way_.begin()->first <= now()) {
        auto next = under_way_.extract(under_way_.begin());
        endpoint* const target = find(next.mapped().target);
        if (target == nullptr) { continue; }
        if (const auto paused = paused_.find(target->client_host()); paused != paused_.end()) {
            paused->second.insert(std::move(next));
        } else {
            next.mapped().event(*target);
        }
    }
    set_timer();
}

void network::set_timer() {
    if (!frozen_ && !under_way_.empty()) { timer_->set(under_way_.begin()->first); }
}

}  // namespace rpcrdma::sim
