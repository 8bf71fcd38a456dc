#pragma once
/// Credits: the flow control of RPC-over-RDMA (RFC 8166, section 3.3). A Send that finds no Receive fails, so each
/// header says how many calls the requester would like to have in flight, or how many the responder grants.
///
/// Owns: counts alone. A requester has a credit_window, and a responder a credit_grant.
/// Invariant: no call is sent beyond the last grant, and no grant is larger than the Receives that back it.
/// Ends: with its connection. A call that is never answered keeps its credit until then.

#include <algorithm>
#include <cassert>
#include <cstdint>

namespace rpcrdma::detail {

/// A responder posts this many Receives beyond its credits, because Linux's client frees the credit of a call that it
/// abandons, and uses it again at once.
inline constexpr std::uint32_t spare_receives = 4;

/// How many calls a requester may have in flight on one connection.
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
    std::uint32_t limit_ = 1;  // There is one credit until the first reply (section 3.3.3).
    std::uint32_t in_flight_ = 0;
};

/// How many calls a responder takes on one connection.
class credit_grant {
public:
    /// `own_credits` is the limit on the calls that this side makes itself.
    credit_grant(std::uint32_t limit, std::uint32_t own_credits) noexcept : limit_{limit}, own_credits_{own_credits} {}

    /// Counts the calls that have arrived, and whose replies are not in the send ring yet.
    [[nodiscard]] std::uint32_t active() const noexcept { return active_; }
    void on_call() noexcept { ++active_; }
    void on_answer() noexcept { --active_; }

    /// The Receives that a full grant needs. An active call has used its own already.
    [[nodiscard]] std::uint32_t receives_wanted() const noexcept { return limit_ - std::min(active_, limit_); }
    /// Returns the grant that so many Receives back. They are posted before the header that carries it (section 3.3.1).
    [[nodiscard]] std::uint32_t grant(std::uint32_t receives) noexcept {
        const std::uint32_t granted = std::min(active_, limit_) + receives;
        promised_ = std::max(promised_, granted);
        return granted;
    }
    /// The Receives that the largest grant so far needs. The requester may be using that one, whatever came later.
    [[nodiscard]] std::uint32_t receives_promised() const noexcept { return promised_ - std::min(promised_, active_); }

    /// Whether one more call shows that the requester ignores its grant. A Send that has not been posted is our own
    /// call, or a reply that cannot have returned its credit.
    [[nodiscard]] bool is_overrun(std::uint32_t unposted_sends) const noexcept {
        const std::uint32_t most = limit_ + spare_receives;
        return active_ >= most || active_ + unposted_sends >= most + own_credits_;
    }

private:
    std::uint32_t limit_;
    std::uint32_t own_credits_;
    std::uint32_t active_ = 0;
    std::uint32_t promised_ = 1;
};

}  // namespace rpcrdma::detail
