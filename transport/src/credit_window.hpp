#pragma once

#include <algorithm>
#include <cassert>
#include <cstdint>

namespace rpcrdma::detail {

/// How many calls a requester may have in flight on one connection (RFC 8166, section 3.3).
class credit_window {
public:
    explicit credit_window(std::uint32_t requested) noexcept : requested_{requested} { assert(requested > 0); }

    [[nodiscard]] std::uint32_t requested() const noexcept { return requested_; }
    [[nodiscard]] std::uint32_t limit() const noexcept { return limit_; }
    [[nodiscard]] std::uint32_t in_flight() const noexcept { return in_flight_; }
    /// A grant may fall below the calls in flight.
    [[nodiscard]] bool has_room() const noexcept { return in_flight_ < limit_; }

    void on_call() noexcept {
        assert(has_room());
        ++in_flight_;
    }
    void on_reply(std::uint32_t granted) noexcept {
        assert(in_flight_ > 0);
        --in_flight_;
        limit_ = std::clamp(granted, 1U, requested_);
    }

private:
    std::uint32_t requested_;
    std::uint32_t limit_ = 1;  // Until the first reply (section 3.3.3).
    std::uint32_t in_flight_ = 0;
};

}  // namespace rpcrdma::detail
