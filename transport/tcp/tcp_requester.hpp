#pragma once

#include "transport/rpc/channel.hpp"
#include "transport/support/xid_table.hpp"
#include "transport/tcp/tcp_link.hpp"

#include <deque>

namespace rpcrdma::detail::tcp {

/// TCP has no grants, so a peer may have more calls in flight than we would like. This many are taken where holding
/// them back could hold back a reply that we wait for.
inline constexpr std::size_t max_extra_calls = 1024;

/// The half of a TCP channel that sends calls, and matches their replies by XID.
class tcp_requester final : public call_channel {
public:
    tcp_requester(tcp_link& link, std::uint32_t window) : link_{link}, window_{window}, by_xid_{window} {}

    void attach(caller& user) noexcept override { caller_ = &user; }
    [[nodiscard]] bool has_room() const noexcept override { return link_.is_open() && in_flight() < window_; }
    [[nodiscard]] std::uint32_t window() const noexcept override { return window_; }
    [[nodiscard]] std::size_t in_flight() const noexcept override { return in_flight_; }
    [[nodiscard]] std::uint64_t replies() const noexcept override { return replies_; }
    void count_wait() noexcept override { ++link_.counts().slot_waits; }
    [[nodiscard]] std::error_code send(outgoing_call& call) noexcept override;
    void abandon(outgoing_call& call) noexcept override { take(*static_cast<exchange*>(call.channel_state)); }

    void on_reply(std::uint32_t xid, xdr::bytes record);
    /// Gives every call back, and refuses later ones. It comes when no further reply can: the link has closed, or the
    /// peer has ended its output. In the second case it must come again after each write.
    void end_all(std::error_code cause) noexcept;

private:
    struct exchange {
        std::uint32_t xid = 0;
        exchange* next_in_bucket = nullptr;
        /// Null while the record is free.
        outgoing_call* call = nullptr;
        /// The positions in the stream up to which the caller's memory is read, and at which the call ends.
        std::uint64_t needed_until = 0;
        std::uint64_t end = 0;
    };

    outgoing_call& take(exchange& sent) noexcept;

    tcp_link& link_;
    std::uint32_t window_;
    std::size_t in_flight_ = 0;
    std::uint64_t replies_ = 0;
    bool has_ended_ = false;
    caller* caller_ = nullptr;
    std::deque<exchange> exchanges_;
    std::vector<exchange*> free_;
    xid_table<exchange> by_xid_;
};

}  // namespace rpcrdma::detail::tcp
