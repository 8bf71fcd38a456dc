#pragma once

#include "transport/ledger/ledger.hpp"

namespace rpcrdma::detail {

/// The ledger's last resort. However large the reserve, enough stalled hosts can use it up. So when a host that holds
/// next to nothing has waited a while, and nothing has come back for it, each loop closes its connections that hold
/// memory and have not moved meanwhile. A server that is only busy always gives something back.
class stall_sweeper {
public:
    /// `sweep` looks at every connection of the loop, and learns whether to close those that have not moved since it
    /// last looked. It does not throw.
    stall_sweeper(loop& event_loop, ledger& watched, std::function<void(bool closes)> sweep)
        : loop_{event_loop},
          ledger_{watched},
          sweep_{std::move(sweep)},
          timer_{event_loop.make_timer([this] { look(); })},
          alarm_{event_loop.make_wakeup([this] {
              if (!starving_) { look(); }
          })} {
        ledger_.watch(*alarm_);
    }
    stall_sweeper(const stall_sweeper&) = delete;
    stall_sweeper& operator=(const stall_sweeper&) = delete;
    ~stall_sweeper() { ledger_.unwatch(*alarm_); }

private:
    static constexpr std::chrono::milliseconds patience{300};
    /// By then the memory of closed connections has gone to others, who may have stalled too.
    static constexpr std::chrono::milliseconds time_to_settle{10};

    void look() noexcept {
        const std::optional<std::uint64_t> before = std::exchange(starving_, ledger_.starving());
        has_closed_ = starving_ && starving_ == before && !has_closed_;
        if (!starving_) { return; }
        sweep_(has_closed_);
        timer_->set(loop_.now() + (has_closed_ ? time_to_settle : patience));
    }

    loop& loop_;
    ledger& ledger_;
    std::function<void(bool)> sweep_;
    /// The claim that starved at the last look. The timer is set for as long as there is one.
    std::optional<std::uint64_t> starving_;
    bool has_closed_ = false;
    std::unique_ptr<timer> timer_;
    std::unique_ptr<wakeup> alarm_;
};

}  // namespace rpcrdma::detail
