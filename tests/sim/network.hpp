#pragma once

#include "tests/sim/fabric.hpp"

#include <map>

namespace rpcrdma::sim {

class endpoint;

/// Counts calls down to those that a test wants to fail.
class fault_plan {
public:
    void add(const fault& planned) { planned_.push_back({planned}); }
    void clear() noexcept { planned_.clear(); }
    /// Counts one call, and returns the error that it must end with, if any.
    [[nodiscard]] std::error_code strike(step at, role side) noexcept;
    [[nodiscard]] std::size_t fired() const noexcept { return fired_; }

private:
    struct entry {
        fault planned;
        std::size_t calls = 0;
    };

    std::vector<entry> planned_;
    std::size_t fired_ = 0;
};

/// What the parts of one fabric share: who is where, what is on its way, and the records.
class network {
public:
    /// An id is never used again, so that an event for an endpoint that has gone reaches nobody. 0 names none.
    using endpoint_id = std::uint64_t;
    /// Takes a client's request to connect.
    using on_connect = std::function<void(endpoint& client)>;

    explicit network(detail::loop& event_loop);

    [[nodiscard]] endpoint_id join(endpoint& member);
    void leave(endpoint_id id) noexcept { endpoints_.erase(id); }
    /// Returns null if the endpoint has gone.
    [[nodiscard]] endpoint* find(endpoint_id id) const noexcept;
    [[nodiscard]] const std::map<endpoint_id, endpoint*>& endpoints() const noexcept { return endpoints_; }

    /// Returns a port that nobody listens on.
    [[nodiscard]] std::uint16_t pick_port() noexcept;
    /// All lkeys, rkeys and indices come from here, so that one is never mistaken for another.
    [[nodiscard]] std::uint32_t fresh_key() noexcept { return ++last_key_; }

    [[nodiscard]] detail::time_point now() const noexcept { return loop_.now(); }
    /// Runs `event` on that endpoint if it is still there. Events of the same time keep their order.
    void schedule(detail::time_point when, endpoint_id target, std::function<void(endpoint&)> event);
    void freeze() noexcept { frozen_ = true; }
    void thaw();
    void pause(const std::string& host) { paused_.try_emplace(host); }
    void resume(const std::string& host);

    /// Applies `change` to the counts of `side` and to those of the whole.
    void count(role side, const auto& change) {
        change(total_);
        change(by_side_[static_cast<std::size_t>(side)]);
    }
    [[nodiscard]] const device_counts& counts() const noexcept { return total_; }
    [[nodiscard]] const device_counts& counts(role side) const noexcept {
        return by_side_[static_cast<std::size_t>(side)];
    }

    std::map<std::uint16_t, on_connect> listeners;
    connects fate_of_connects = connects::delivered;
    fault_plan faults;
    std::function<void(const transfer&)> tap;
    std::vector<std::string> violations;
    std::vector<std::string> peer_faults;

private:
    struct delivery {
        endpoint_id target;
        std::function<void(endpoint&)> event;
    };

    void deliver_due();
    void set_timer();

    detail::loop& loop_;
    std::unique_ptr<detail::timer> timer_;
    std::multimap<detail::time_point, delivery> under_way_;
    /// What has come due for each paused host.
    std::map<std::string, std::multimap<detail::time_point, delivery>> paused_;
    bool frozen_ = false;
    std::map<endpoint_id, endpoint*> endpoints_;
    endpoint_id last_id_ = 0;
    std::uint32_t ports_picked_ = 0;
    /// The keys start far from small numbers, which an index or a length could match by chance.
    std::uint32_t last_key_ = 0x5100'0000;
    device_counts total_;
    std::array<device_counts, 2> by_side_;
};

}  // namespace rpcrdma::sim
