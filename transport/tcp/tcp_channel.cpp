#include "transport/tcp/tcp_channel.hpp"

#include "transport/ledger/reply_gate.hpp"
#include "transport/tcp/tcp_requester.hpp"
#include "xdr/src/encoder_access.hpp"

namespace rpcrdma::detail {
namespace tcp {
namespace {

class tcp_call final : public incoming_call {
public:
    tcp_call(xdr::pool scratch, std::size_t max_message_bytes) noexcept
        : incoming_call{std::move(scratch)}, max_message_bytes_{max_message_bytes} {}

    [[nodiscard]] std::size_t max_reply_bytes() const noexcept override { return max_message_bytes_; }

    /// The size of a record that came with no charge of its own.
    std::size_t small_bytes = 0;

private:
    std::size_t max_message_bytes_;
};

class tcp_responder final : public reply_channel {
public:
    tcp_responder(tcp_link& link, channel_context& context, const std::shared_ptr<account>& charged)
        : link_{link},
          context_{context},
          small_calls_{charged, memory_use::receives},
          gate_{charged, context.event_loop, [&link] { link.flush_soon(); }} {}

    void attach(callee& user) noexcept override { callee_ = &user; }

    void drain() noexcept override {
        draining_ = true;
        link_.look_again();
    }
    [[nodiscard]] bool is_sending() const noexcept override { return lost_reply_ || link_.has_undelivered(); }
    [[nodiscard]] bool end_output() noexcept override {
        output_ended_ = true;
        link_.end_output();
        link_.look_again();
        return true;
    }
    [[nodiscard]] bool is_draining() const noexcept { return draining_; }
    /// Returns whether a peer that has ended its output is still to be kept.
    [[nodiscard]] bool has_more_to_send() const noexcept { return draining_ ? !output_ended_ : owed() > 0; }

    /// Counts the calls whose replies have not left.
    [[nodiscard]] std::size_t owed() const noexcept { return active_ + link_.out().records(); }

    /// Whether the calls that run, and the replies that wait, leave room for another call.
    [[nodiscard]] bool has_room_for_calls() const noexcept { return !small_calls_.is_over_share(); }
    [[nodiscard]] bool has_room_for_replies() const noexcept { return gate_.is_open(); }
    void on_written() noexcept {
        gate_.set_unsent(link_.out().held_bytes());
        while (!notices_.empty() && notices_.front().reply_end <= link_.out().written()) {
            notices_.pop().notice->settle({});
        }
    }
    void trim() noexcept { free_.clear(); }

    void on_call(xdr::bytes record, charge&& held) {
        if (draining_) { return; }
        if (free_.empty()) {
            free_.reserve(2 * active_ + 1);
            free_.push_back(std::make_unique<tcp_call>(context_.memory, context_.options.max_message_bytes));
        }
        std::unique_ptr<tcp_call> call = std::move(free_.back());
        free_.pop_back();
        call->small_bytes = held.bytes() == 0 ? record.size() : 0;
        call->for_arguments.add(std::move(held));
        small_bytes_ += call->small_bytes;
        small_calls_.set(small_bytes_);
        call->message.stream = std::move(record);
        ++active_;
        ++link_.counts().inline_calls;
        callee_->on_call(std::move(call));
    }

    void answer(std::unique_ptr<incoming_call>&& answered) noexcept override {
        std::unique_ptr<tcp_call> call{static_cast<tcp_call*>(answered.release())};
        --active_;
        small_bytes_ -= call->small_bytes;
        small_calls_.set(small_bytes_);
        if (call->dropped == errc::call_discarded) {
            ++link_.counts().bad_messages;
            link_.flush_soon();  // The link may have stopped reading for this call.
            call->clear();
            free_.push_back(std::move(call));
            return;
        }
        if (call->dropped) { link_.close(call->dropped); }
        try {
            if (call->reply.size() >= last_fragment) {
                call->note_failure(errc::reply_too_large);
                call->encode_system_error(call->header.xid);
            }
            if (link_.is_open()) { link_.send(encoder_access::finish_piped(call->reply)); }
            if (link_.is_open() && call->notice) { notices_.push({link_.out().added(), std::move(call->notice)}); }
            ++link_.counts().inline_replies;
        } catch (...) { link_.close(caught_error()); }
        if (!link_.is_open()) { lost_reply_ = true; }
        gate_.on_reply(call->reply.size(), link_.out().held_bytes());
        call->clear();
        free_.push_back(std::move(call));
    }

private:
    struct unsent_notice {
        std::uint64_t reply_end = 0;
        std::unique_ptr<delivery_notice> notice;
    };

    tcp_link& link_;
    channel_context& context_;
    callee* callee_ = nullptr;
    std::size_t active_ = 0;
    bool draining_ = false;
    bool output_ended_ = false;
    bool lost_reply_ = false;
    std::size_t small_bytes_ = 0;
    level small_calls_;
    reply_gate gate_;
    fifo<unsent_notice> notices_;
    std::vector<std::unique_ptr<tcp_call>> free_;
};

class tcp_channel final : public channel, tcp_link::user {
public:
    tcp_channel(channel_context& context, observer& events, link_role role, result<tcp_socket> socket,
                const std::shared_ptr<account>& charged, std::span<const std::byte> preamble = {})
        : events_{events},
          serves_{role == link_role::server},
          link_{context, *this, std::move(socket), charged, preamble},
          calls_{link_, serves_ ? context.options.reverse_credits : context.options.credits},
          replies_{link_, context, charged} {}

    [[nodiscard]] const connection_info& info() const noexcept override { return link_.info(); }
    [[nodiscard]] call_channel& calls() noexcept override { return calls_; }
    [[nodiscard]] reply_channel& replies() noexcept override { return replies_; }
    [[nodiscard]] const counters& counts() const noexcept override { return link_.counts(); }
    [[nodiscard]] std::optional<std::uint64_t> awaited_progress() const noexcept override {
        return link_.awaited_progress();
    }
    [[nodiscard]] bool finds_dead_peer() const noexcept override { return true; }
    void close(std::error_code cause) noexcept override { link_.close(cause); }

private:
    void on_open() override { events_.on_open(); }
    [[nodiscard]] bool takes_record() const noexcept override {
        if (!serves_ || replies_.is_draining()) { return true; }
        if (!replies_.has_room_for_replies()) { return false; }
        // The reply to a call of ours may lie behind the peer's calls (RFC 8167, section 4.1).
        if (calls_.in_flight() > 0) { return replies_.owed() < info().credits + max_extra_calls; }
        return replies_.owed() < info().credits && replies_.has_room_for_calls();
    }
    [[nodiscard]] std::size_t max_records() const noexcept override {
        return serves_ ? SIZE_MAX : replies_per_turn(calls_.in_flight());
    }
    [[nodiscard]] bool owes_records() const noexcept override { return serves_ && replies_.has_more_to_send(); }

    void on_written() noexcept override { replies_.on_written(); }
    void on_tick(bool was_used) noexcept override {
        if (!was_used) { replies_.trim(); }
        events_.on_use();
    }

    void on_record(xdr::bytes record, charge&& held) override {
        const auto start = peek_start(record.span());
        if (start && start->way == direction::reply) {
            calls_.on_reply(start->xid, std::move(record));
        } else if (!start || (!serves_ && start->way != direction::call)) {
            ++link_.counts().bad_messages;
        } else if (!serves_ && replies_.owed() >= info().credits + max_extra_calls) {
            link_.close(errc::peer_overran_credits);
        } else {
            replies_.on_call(std::move(record), std::move(held));
        }
    }

    void on_input_ended() override {
        // A handler that waits for its callback would keep the connection until that timed out.
        if (serves_) { calls_.end_all(errc::connection_lost); }
    }

    void on_closed(std::error_code cause) noexcept override {
        events_.on_closing(cause);
        calls_.end_all(ending_for(cause));
        events_.on_closed(cause);
    }

    observer& events_;
    bool serves_;
    tcp_link link_;
    tcp_requester calls_;
    tcp_responder replies_;
};

}  // namespace
}  // namespace tcp

std::unique_ptr<channel> connect_tcp(channel_context& context, channel::observer& events, const socket_address& server,
                                     const tcp_origin& from, std::span<const std::byte> preamble) {
    return std::make_unique<tcp::tcp_channel>(context, events, link_role::client, tcp_socket::connect(server, from),
                                              nullptr, preamble);
}

std::unique_ptr<channel> accept_tcp(channel_context& context, channel::observer& events, tcp_socket client,
                                    const std::shared_ptr<account>& charged) {
    return std::make_unique<tcp::tcp_channel>(context, events, link_role::server, std::move(client), charged);
}

}  // namespace rpcrdma::detail
