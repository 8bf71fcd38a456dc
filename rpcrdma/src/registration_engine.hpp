#pragma once
/// The registration engine: the life of every rkey that a requester gives out. Linux's counterpart is frwr_ops.c. User
/// space cannot post fast registrations (FRWR), so this has an MR or a type 2 MW for each segment instead.
///
/// Owns: nothing but the strategy. Each call keeps its own rkeys, in a registration_set.
/// Invariant: no rkey of a call is valid when its caller sees the result or gets its memory back (RFC 8166, 4.4.1).
/// Ends: each set goes through these steps. A call that fails early, or whose connection closes, skips to the last.
///
///                       an MR for each segment        an MW for each segment
///     register_range()  the rkey is valid             the rkey is chosen
///     bind()                                          a bind is queued before the Send: the rkey is valid
///     invalidate()                                    a Local Invalidate is queued for each rkey that the
///                                                     reply's Send With Invalidate has not ended
///     deregister()      the rkey is invalid           the MW is free for another call
///
/// On `iwarp` an rkey is an entry in a table of the provider's, which behaves as an MR that the peer may invalidate.
/// rdma_requester.cpp takes these steps. In transport/provider/, verbs/rkey_table.cpp and iwarp/stag_table.cpp carry
/// them out, and iwarp/placement.cpp obeys a Send With Invalidate as a card would.

#include "rpcrdma/src/header.hpp"
#include "rpcrdma/src/registrar.hpp"

#include <optional>
#include <vector>

namespace rpcrdma::detail {

/// What the choice of strategy must know of an RDMA device.
struct registration_traits {
    bool has_type_2_windows = false;
    /// The device is known to check an access against the MW, and not merely against the MR under it.
    bool enforces_windows = true;
    /// Deregistering an MR waits for any access that is under way.
    bool deregistration_waits = true;
};

enum class window_use : std::uint8_t { never, if_enforced, always };

/// Prefers MWs, whose bind and invalidation are work requests and cost no system call. Fails with
/// errc::windows_unsupported.
[[nodiscard]] result<registration_strategy> choose_strategy(const registration_traits& device, window_use wanted);

/// The send queue, as far as the engine uses it.
class window_queue {
public:
    virtual void add_bind(const remote_mr& window) = 0;
    virtual void add_invalidate(const remote_mr& window) = 0;

protected:
    ~window_queue() = default;
};

/// The registrations of one call.
class registration_set {
public:
    [[nodiscard]] bool empty() const noexcept { return held_.empty(); }
    [[nodiscard]] std::size_t size() const noexcept { return held_.size(); }
    [[nodiscard]] bool holds(std::uint32_t rkey) const noexcept;
    /// Counts the rkeys that went to the peer and that it has not invalidated for us.
    [[nodiscard]] std::size_t left_to_us() const noexcept { return left_to_us_; }

private:
    friend class registration_engine;

    std::vector<remote_mr> held_;
    std::size_t left_to_us_ = 0;
};

class registration_engine {
public:
    registration_engine(registrar& device, window_queue& send_queue, const registration_strategy& strategy) noexcept
        : device_{device}, send_queue_{send_queue}, strategy_{strategy} {}

    [[nodiscard]] run_limits limits() const noexcept { return device_.limits(); }

    /// Registers `range` in as few segments as the device allows, and passes each to `on_segment`. After an error the
    /// set still holds the earlier ones.
    template <class OnSegment>
    [[nodiscard]] std::error_code register_range(registration_set& set, cursor range, remote_access access,
                                                 std::uint32_t xid, OnSegment on_segment) const {
        const run_limits most = limits();
        while (!range.done()) {
            const result<segment> made = register_run(set, range.take_run(most), access, xid);
            if (!made) { return made.error(); }
            on_segment(*made);
        }
        return {};
    }

    /// Makes the rkeys valid, just before the Send that names them.
    void bind(registration_set& set) const;
    /// Invalidates the rkeys after the reply, which may have ended one itself. Returns whether it has queued work
    /// requests, which must complete before deregister().
    [[nodiscard]] bool invalidate(registration_set& set, std::optional<std::uint32_t> by_peer) const;
    /// Whether deregister() is safe although no reply has come. If not, the connection must close first.
    [[nodiscard]] bool can_revoke(const registration_set& set) const noexcept {
        return set.empty() || strategy_.revokes_at_once;
    }
    /// Empties the set, and returns the first error, after which the connection must close.
    [[nodiscard]] std::error_code deregister(registration_set& set) const noexcept;

private:
    [[nodiscard]] result<segment> register_run(registration_set& set, cursor run, remote_access access,
                                               std::uint32_t xid) const;

    registrar& device_;
    window_queue& send_queue_;
    registration_strategy strategy_;
};

}  // namespace rpcrdma::detail
