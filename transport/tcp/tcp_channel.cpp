#include "transport/tcp/tcp_channel.hpp"

#include "transport/tcp/tcp_link.hpp"

#include <boost/unordered/unordered_flat_map.hpp>

namespace rpcrdma::detail {
namespace tcp {
namespace {

/// TCP has no grants, so a peer may have more calls in flight than we would like. This many are taken where holding
/// them back could hold back a reply that we wait for.
constexpr std::size_t max_extra_calls = 1024;

class tcp_requester final : public call_channel {
public:
    tcp_requester(tcp_link& link, link_role role) noexcept : link_{link}, role_{role} {}

    void attach(caller& user) noexcept override { caller_ = &user; }
    [[nodiscard]] bool has_room() const noexcept override { return link_.is_open() && sent_.size() < window(); }
    [[nodiscard]] std::uint32_t window() const noexcept override {
        return role_ == link_role::client ? link_.info().credits : link_.info().reverse_credits;
    }
    [[nodiscard]] std::size_t in_flight() const noexcept override { return sent_.size(); }
    [[nodiscard]] std::uint64_t replies() const noexcept override { return replies_; }

    void count_wait() noexcept override { ++link_.counts().slot_waits; }

    [[nodiscard]] std::error_code send(outgoing_call& call) noexcept override {
        if (sent_.contains(call.shape.xid)) { return errc::xid_in_use; }
        // Calls that were given up may still be waiting to leave, and must not pile up.
        if (link_.out().records() >= 2 * std::size_t{link_.info().credits} + 2 * max_extra_calls) {
            return errc::backlog_full;
        }
        const xdr::buffer* message = nullptr;
        try {
            message = &call.message.finish();
        } catch (...) { return caught_error(); }
        try {
            sent_.emplace(call.shape.xid, exchange{&call, link_.send(*message), link_.out().added()});
        } catch (...) {
            link_.close(caught_error());
            return caught_error();
        }
        ++link_.counts().inline_calls;
        return {};
    }

    void abandon(outgoing_call& call) noexcept override { take(sent_.find(call.shape.xid)); }

    void on_reply(std::uint32_t xid, xdr::bytes record) {
        const auto found = sent_.find(xid);
        if (found == sent_.end()) {
            ++link_.counts().bad_messages;
            return;
        }
        call_outcome outcome{.error = {}, .header = {}, .results = {.stream = std::move(record)}};
        for (const xdr::bytes& buffer : found->second.call->shape.into) { outcome.results.items.push_back({buffer}); }
        ++link_.counts().inline_replies;
        ++replies_;
        caller_->on_ended(take(found), outcome);
    }

    void end_all(std::error_code cause) noexcept {
        // Calls end one by one, because a completion may give up another call.
        while (!sent_.empty()) {
            const auto found = sent_.begin();
            const bool has_left = found->second.end <= link_.out().written();
            call_outcome outcome{.error = has_left ? cause : errc::closed_unsent, .header = {}, .results = {}};
            caller_->on_ended(take(found), outcome);
        }
    }

private:
    struct exchange {
        outgoing_call* call;
        /// The position in the stream up to which the caller's memory is read.
        std::uint64_t needed_until;
        std::uint64_t end;
    };
    using exchange_map = boost::unordered_flat_map<std::uint32_t, exchange>;

    outgoing_call& take(exchange_map::iterator found) noexcept {
        // Half a record cannot be taken back.
        if (found->second.needed_until > link_.out().written()) { link_.close(errc::chunks_abandoned); }
        outgoing_call& call = *found->second.call;
        sent_.erase(found);
        return call;
    }

    tcp_link& link_;
    link_role role_;
    std::uint64_t replies_ = 0;
    caller* caller_ = nullptr;
    exchange_map sent_;
};

class tcp_call final : public incoming_call {
public:
    tcp_call(xdr::pool scratch, std::size_t max_message_bytes) noexcept
        : incoming_call{std::move(scratch)}, max_message_bytes_{max_message_bytes} {}

    [[nodiscard]] std::size_t max_reply_bytes() const noexcept override { return max_message_bytes_; }

private:
    std::size_t max_message_bytes_;
};

class tcp_responder final : public reply_channel {
public:
    tcp_responder(tcp_link& link, channel_context& context) noexcept : link_{link}, context_{context} {}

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

    void on_call(xdr::bytes record) {
        if (draining_) { return; }
        if (free_.empty()) {
            free_.reserve(2 * active_ + 1);
            free_.push_back(std::make_unique<tcp_call>(context_.memory, context_.options.max_message_bytes));
        }
        std::unique_ptr<incoming_call> call = std::move(free_.back());
        free_.pop_back();
        call->message.stream = std::move(record);
        ++active_;
        ++link_.counts().inline_calls;
        callee_->on_call(std::move(call));
    }

    void answer(std::unique_ptr<incoming_call>&& call) noexcept override {
        --active_;
        if (call->dropped) { link_.close(call->dropped); }
        try {
            if (call->reply.size() >= last_fragment) { call->encode_system_error(call->header.xid); }
            if (link_.is_open()) { link_.send(call->reply.finish()); }
            ++link_.counts().inline_replies;
        } catch (...) { link_.close(caught_error()); }
        if (!link_.is_open()) { lost_reply_ = true; }
        call->clear();
        free_.push_back(std::move(call));
    }

private:
    tcp_link& link_;
    channel_context& context_;
    callee* callee_ = nullptr;
    std::size_t active_ = 0;
    bool draining_ = false;
    bool output_ended_ = false;
    bool lost_reply_ = false;
    std::vector<std::unique_ptr<incoming_call>> free_;
};

class tcp_channel final : public channel, tcp_link::user {
public:
    tcp_channel(channel_context& context, observer& events, link_role role, result<tcp_socket> socket)
        : events_{events},
          serves_{role == link_role::server},
          link_{context, *this, std::move(socket)},
          calls_{link_, role},
          replies_{link_, context} {}

    [[nodiscard]] const connection_info& info() const noexcept override { return link_.info(); }
    [[nodiscard]] call_channel& calls() noexcept override { return calls_; }
    [[nodiscard]] reply_channel& replies() noexcept override { return replies_; }
    [[nodiscard]] const counters& counts() const noexcept override { return link_.counts(); }
    void close(std::error_code cause) noexcept override { link_.close(cause); }

private:
    void on_open() override { events_.on_open(); }
    [[nodiscard]] bool takes_record() const noexcept override {
        if (!serves_ || replies_.is_draining()) { return true; }
        // The reply to a call of ours may lie behind the peer's calls (RFC 8167, section 4.1).
        return replies_.owed() < info().credits + (calls_.in_flight() > 0 ? max_extra_calls : 0);
    }
    [[nodiscard]] bool owes_records() const noexcept override { return serves_ && replies_.has_more_to_send(); }

    void on_record(xdr::bytes record) override {
        const auto start = peek_start(record.span());
        if (start && start->way == direction::reply) {
            calls_.on_reply(start->xid, std::move(record));
        } else if (!start || (!serves_ && start->way != direction::call)) {
            ++link_.counts().bad_messages;
        } else if (!serves_ && replies_.owed() >= info().credits + max_extra_calls) {
            link_.close(errc::peer_overran_credits);
        } else {
            replies_.on_call(std::move(record));
        }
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
                                     bool reserved_port) {
    return std::make_unique<tcp::tcp_channel>(context, events, link_role::client,
                                              reserved_port ? tcp_socket::connect_reserved(server)
                                                            : tcp_socket::connect(server));
}

std::unique_ptr<channel> accept_tcp(channel_context& context, channel::observer& events, tcp_socket client) {
    return std::make_unique<tcp::tcp_channel>(context, events, link_role::server, std::move(client));
}

}  // namespace rpcrdma::detail
