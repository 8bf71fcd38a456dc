#pragma once

#include "transport/src/credit_window.hpp"
#include "transport/src/rdma_link.hpp"
#include "transport/src/xid_table.hpp"

#include <deque>

namespace rpcrdma::detail {

/// A requester's half of RPC-over-RDMA: credits, the chunks of each call, and the fence that comes between a reply
/// and its caller (RFC 8166, section 4.4.1). A server's calls back use no chunks, which Linux cannot take.
class rdma_calls final : public call_channel {
public:
    /// Once the link is open.
    explicit rdma_calls(rdma_link& link);
    rdma_calls(const rdma_calls&) = delete;
    rdma_calls& operator=(const rdma_calls&) = delete;
    /// Once the link has stopped.
    ~rdma_calls();

    /// For a client. Exposes the write pad.
    [[nodiscard]] std::error_code start();

    void attach(caller& user) noexcept override { caller_ = &user; }
    [[nodiscard]] bool has_room() const noexcept override { return link_.is_open() && window_.has_room(); }
    [[nodiscard]] std::uint32_t window() const noexcept override { return window_.limit(); }
    [[nodiscard]] std::size_t in_flight() const noexcept override { return window_.in_flight(); }
    [[nodiscard]] std::uint64_t replies() const noexcept override { return replies_; }
    void count_wait() noexcept override;
    void recover_credits() noexcept override;
    [[nodiscard]] std::error_code send(outgoing_call& call) noexcept override;
    [[nodiscard]] bool send_short(outgoing_call& call) noexcept override;
    void abandon(outgoing_call& call) noexcept override;

    /// `payload` is what follows the header.
    void on_message(const parsed_header& header, const chunk_lists& lists, xdr::bytes payload,
                    std::optional<std::uint32_t> invalidated);
    /// A shortcut for a sound reply with no chunks. Returns false if it has done nothing.
    [[nodiscard]] bool take_short(std::uint32_t xid, std::uint32_t credits, xdr::bytes& message) noexcept;
    /// Ends every call, once the link has closed.
    void end_all(std::error_code cause) noexcept;

private:
    /// A call from its Send to its fence. It is in the table for as long as it holds a credit.
    struct exchange final : send_ring::waiter {
        explicit exchange(rdma_calls& half) noexcept : owner{half} {}
        void on_retired() override;

        rdma_calls& owner;
        std::uint32_t xid = 0;
        exchange* next_in_bucket = nullptr;
        std::uint64_t send_ticket = 0;
        /// Null once it has been abandoned.
        outgoing_call* call = nullptr;
        /// Posted work that must retire before the caller has its memory back.
        std::uint32_t open_work = 0;
        /// Of a call that was sent: its segments that the reply has not closed.
        std::uint32_t open_keys = 0;
        bool answered = false;
        /// It went by send_short(), and so has no offer.
        bool is_short = false;
        offered_call offer;
        call_outcome outcome;
    };

    [[nodiscard]] std::error_code offer_chunks(const call_shape& call, exchange& sent);
    [[nodiscard]] std::error_code post(outgoing_call& call, exchange& sent);
    void track(outgoing_call& call, exchange*& place) noexcept;
    void count_call(const offered_call& offer) const noexcept;
    [[nodiscard]] exchange* match(const parsed_header& header, const xdr::bytes& payload) noexcept;
    void take_reply(exchange& sent, const parsed_header& header, const chunk_lists& lists, xdr::bytes payload) const;
    void fence(exchange& sent, std::optional<std::uint32_t> invalidated);
    void finish(exchange& sent) noexcept;
    void release(exchange& sent) noexcept;
    [[nodiscard]] bool is_window_abandoned() const noexcept;
    void check_abandoned() noexcept;

    rdma_link& link_;
    counters& tally_;
    caller* caller_ = nullptr;
    credit_window window_;
    std::uint32_t abandoned_ = 0;
    std::uint64_t replies_ = 0;
    /// While a call back waits for a credit that an abandoned one holds.
    std::unique_ptr<timer> last_hope_;
    xdr::bytes pad_memory_;
    registration_set pad_;
    std::optional<chunk_encoder> encoder_;
    std::deque<exchange> exchanges_;
    std::vector<exchange*> free_;
    xid_table<exchange> by_xid_;
};

inline bool rdma_calls::take_short(std::uint32_t xid, std::uint32_t credits, xdr::bytes& message) noexcept {
    exchange*& place = by_xid_.place_of(xid);
    exchange* const sent = place;
    if (sent == nullptr || !sent->is_short || abandoned_ > 0) { return false; }
    by_xid_.remove(place);
    free_.push_back(sent);
    window_.on_reply(credits);
    ++replies_;
    ++tally_.inline_replies;

    message.remove_prefix(min_header_bytes);
    call_outcome outcome;
    outcome.results.stream = std::move(message);
    caller_->on_ended(*std::exchange(sent->call, nullptr), outcome);
    return true;
}

}  // namespace rpcrdma::detail
