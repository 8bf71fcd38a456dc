#pragma once
/// Credits: the flow control of RPC-over-RDMA (RFC 8166, section 3.3). A Send that finds no Receive fails, so each
/// header says how many calls the requester would like to have in flight, or how many the responder grants.
///
/// Owns: counts alone. A requester has a credit_window, and a responder a credit_grant, which a grant_pacer sizes.
/// Invariant: no call is sent beyond the last grant, and no grant is larger than the Receives that back it.
/// Ends: with its connection. A call that is never answered keeps its credit until then.

#include <algorithm>
#include <cassert>
#include <chrono>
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
    credit_grant(std::uint32_t limit, std::uint32_t own_credits) noexcept
        : limit_{limit}, window_{limit}, own_credits_{own_credits} {}

    [[nodiscard]] std::uint32_t limit() const noexcept { return limit_; }
    /// The window is what we mean to grant, up to the limit. The Receives of a larger one stay until they are used.
    [[nodiscard]] std::uint32_t window() const noexcept { return window_; }
    void set_window(std::uint32_t credits) noexcept { window_ = std::clamp(credits, 1U, limit_); }

    /// Counts the calls that have arrived, and whose replies are not in the send ring yet.
    [[nodiscard]] std::uint32_t active() const noexcept { return active_; }
    void on_call() noexcept { ++active_; }
    void on_answer() noexcept { --active_; }

    /// The Receives that a full grant needs. An active call has used its own already.
    [[nodiscard]] std::uint32_t receives_wanted() const noexcept { return window_ - std::min(active_, window_); }
    /// Returns the grant that so many Receives back. They are posted before the header that carries it (section 3.3.1).
    [[nodiscard]] std::uint32_t grant(std::uint32_t receives) const noexcept {
        return std::min(active_, window_) + receives;
    }

    /// Whether one more call shows that the requester ignores its grant. A Send that has not been posted is our own
    /// call, or a reply that cannot have returned its credit.
    [[nodiscard]] bool is_overrun(std::uint32_t unposted_sends) const noexcept {
        const std::uint32_t most = limit_ + spare_receives;
        return active_ >= most || active_ + unposted_sends >= most + own_credits_;
    }

private:
    std::uint32_t limit_;
    std::uint32_t window_;
    std::uint32_t own_credits_;
    std::uint32_t active_ = 0;
};

/// Makes the grants of a server with many connections follow their load. A Receive that has been posted cannot be taken
/// back, so a window starts low, doubles while it is used, and halves while it is not.
class grant_pacer {
public:
    using time_point = std::chrono::steady_clock::time_point;
    static constexpr std::uint32_t first_window = 4;

    /// Notes a call that `credits` has counted. Returns whether the window is used up: most of its calls are running,
    /// or a whole window of them has come within a time that may be one round trip. Calls on their way are not seen, so
    /// only their rate tells that the requester may be waiting for credits. One that does also sends some together.
    [[nodiscard]] bool wants_more(const credit_grant& credits, time_point now) noexcept {
        if (calls_ == 0 || now - first_call_ > max_round_trip) {
            calls_ = 0;
            first_call_ = now;
            has_overlap_ = false;
        }
        ++calls_;
        has_overlap_ = has_overlap_ || credits.active() > 1 || now - last_call_ <= max_gap_in_burst;
        last_call_ = now;
        const bool is_used_up =
            (calls_ >= credits.window() && has_overlap_) || 4 * credits.active() >= 3 * credits.window();
        if (is_used_up) { calls_ = 0; }
        return is_used_up;
    }

    /// Returns the window for the next second, given how many calls came in the last.
    [[nodiscard]] static std::uint32_t next_window(const credit_grant& credits, std::uint64_t calls) noexcept {
        const bool is_used =
            calls >= busy_windows_per_second * credits.window() || 2 * credits.active() >= credits.window();
        if (is_used) { return credits.window(); }
        return calls == 0 ? first_window : std::max(credits.window() / 2, first_window);
    }

private:
    static constexpr std::chrono::milliseconds max_round_trip{250};
    static constexpr std::chrono::microseconds max_gap_in_burst{500};
    /// This is half of the rate at which a window grows, so one that has just doubled is kept.
    static constexpr std::uint64_t busy_windows_per_second = 2;

    std::uint32_t calls_ = 0;
    bool has_overlap_ = false;
    time_point first_call_;
    time_point last_call_;
};

}  // namespace rpcrdma::detail
