#include "transport/rdma/rdma_channel.hpp"

#include "transport/rdma/rdma_requester.hpp"
#include "transport/rdma/rdma_responder.hpp"

#include <rpcrdma/error.hpp>

namespace rpcrdma::detail {
namespace {

/// Whether a message is for the half that takes calls. The same XID may be in flight both ways, so the RPC message
/// decides where it can (RFC 8167, section 2.4.1).
bool is_call(const parsed_header& header, const chunk_lists& lists, const xdr::bytes& payload,
             link_role role) noexcept {
    if (header.fixed.type == message_type::error) { return false; }  // Only a responder sends one.
    if (header.fault == header_fault::none && header.fixed.type == message_type::msg) {
        const auto start = peek_start(payload.span());
        if (start && (start->way == direction::call || start->way == direction::reply)) {
            return start->way == direction::call;
        }
    }
    const bool is_long_call =
        header.fault == header_fault::none && header.fixed.type == message_type::nomsg && !lists.reads.empty();
    return is_long_call || role == link_role::server;
}

/// A link, with both halves of the protocol on it: callbacks make a server a requester too (RFC 8167).
class rdma_channel final : public channel, rdma_link::user {
public:
    /// A client has `chunks`, and a server `serving`.
    rdma_channel(channel_context& context, observer& events, const chunk_options& chunks, const server_side& serving,
                 const approach& by, const rdma_link::opener& open)
        : context_{context}, events_{events}, chunks_{chunks}, link_{context, *this, serving, by, open} {}
    rdma_channel(const rdma_channel&) = delete;
    rdma_channel& operator=(const rdma_channel&) = delete;
    ~rdma_channel() override { link_.stop(); }

    [[nodiscard]] const connection_info& info() const noexcept override { return link_.info(); }
    [[nodiscard]] call_channel& calls() noexcept override { return *requester_; }
    [[nodiscard]] reply_channel& replies() noexcept override { return *responder_; }
    [[nodiscard]] const counters& counts() const noexcept override { return link_.counts(); }
    [[nodiscard]] std::optional<std::uint64_t> awaited_progress() const noexcept override {
        return link_.awaited_progress();
    }
    [[nodiscard]] bool finds_dead_peer() const noexcept override { return link_.finds_dead_peer(); }
    void close(std::error_code cause) noexcept override { link_.close(cause); }

private:
    void on_open(rdma_queues& queues) override {
        queues_ = &queues;
        const connection_info& agreed = link_.info();
        if (link_.role() == link_role::client) {
            responder_.emplace(context_, link_, queues, agreed.reverse_credits, agreed.credits);
            requester_.emplace(context_, link_, queues, agreed.credits);
            if (const auto error = requester_->enable_chunks(chunks_, queues)) {
                link_.close(error);
                return;
            }
        } else {
            responder_.emplace(context_, link_, queues, agreed.credits, agreed.reverse_credits);
            requester_.emplace(context_, link_, queues, agreed.reverse_credits);
        }
        events_.on_open();
    }

    [[nodiscard]] std::size_t max_completions() const noexcept override {
        return link_.role() == link_role::client ? replies_per_turn(requester_->in_flight()) : SIZE_MAX;
    }

    void on_completions(std::span<const completion> batch) override {
        rdma_queues& queues = *queues_;
        for (const completion& done : batch) {
            if (link_.is_closed()) { return; }
            if (done.from == completion::queue::receive) {
                on_message(queues.receives.take(done), done.invalidated);
                queues.receives.recycle(done);
            } else {
                queues.ring.retire_through(done.id);
                responder_->resume();
            }
        }
    }

    /// `invalidated` is the rkey of ours that the message ended, if it was a Send With Invalidate.
    [[gnu::always_inline]] void on_message(xdr::bytes&& message, const std::optional<std::uint32_t>& invalidated) {
        if (use_fast_paths && !invalidated) [[likely]] {
            const bool is_delivered = on_chunkless_message(message);
            if (is_delivered) [[likely]] { return; }
        }

        const parsed_header header = parse_header(message.span(), lists_);
        message.remove_prefix(header.size);
        if (!is_call(header, lists_, message, link_.role())) {
            requester_->on_reply(header, lists_, std::move(message), invalidated);
        } else if (invalidated) {
            link_.close(errc::peer_invalidated_wrong_key);
        } else {
            responder_->on_call(header, lists_, std::move(message));
        }
    }

    /// The fast path of on_message(), for a sound message with no chunks. Returns false if it has done nothing.
    [[gnu::always_inline]] bool on_chunkless_message(xdr::bytes& message) {
        const std::optional<fixed_header> fixed = peek_chunkless_header(message.span());
        if (!fixed) { return false; }
        const std::optional<message_start> start = peek_start(message.span().subspan(min_header_bytes));
        if (!start || start->xid != fixed->xid) { return false; }
        switch (start->way) {
        case direction::call: return responder_->on_chunkless_call(*fixed, message);
        case direction::reply: return requester_->on_chunkless_reply(*fixed, message);
        }
        return false;
    }

    void on_tick(bool was_used) noexcept override {
        responder_->on_tick(was_used);
        events_.on_use();
    }

    void on_closed(std::error_code cause) noexcept override {
        events_.on_closing(cause);
        if (requester_) { requester_->end_all(ending_for(cause)); }
        events_.on_closed(cause);
    }

    channel_context& context_;
    observer& events_;
    chunk_options chunks_;
    rdma_link link_;
    rdma_queues* queues_ = nullptr;
    chunk_lists lists_;
    std::optional<rdma_requester> requester_;
    std::optional<rdma_responder> responder_;
};

}  // namespace

std::unique_ptr<channel> connect_rdma(channel_context& context, channel::observer& events, const approach& by,
                                      provider& device, const rail& ends, const chunk_options& chunks) {
    return std::make_unique<rdma_channel>(context, events, chunks, server_side{}, by, [&](queue_pair::observer& link) {
        return device.connect(context.event_loop, ends, link);
    });
}

std::unique_ptr<channel> accept_rdma(channel_context& context, channel::observer& events, transport kind,
                                     connect_request& client, const server_side& serving) {
    return std::make_unique<rdma_channel>(
        context, events, chunk_options{}, serving, approach{kind, context.options.connect_timeout},
        [&](queue_pair::observer& link) { return client.adopt(context.event_loop, link); });
}

}  // namespace rpcrdma::detail
