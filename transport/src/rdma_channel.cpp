#include "transport/src/rdma_channel.hpp"

#include "transport/src/rdma_calls.hpp"
#include "transport/src/rdma_replies.hpp"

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

/// A link, and both halves of the protocol on it.
class rdma_channel final : public channel, rdma_link::user {
public:
    rdma_channel(channel_context& context, observer& events, link_role role, transport kind,
                 const rdma_link::opener& open)
        : events_{events}, link_{context, *this, role, kind, open} {}
    rdma_channel(const rdma_channel&) = delete;
    rdma_channel& operator=(const rdma_channel&) = delete;
    ~rdma_channel() override { link_.stop(); }

    [[nodiscard]] const connection_info& info() const noexcept override { return link_.info(); }
    [[nodiscard]] call_channel& calls() noexcept override { return *calls_; }
    [[nodiscard]] reply_channel& replies() noexcept override { return *replies_; }
    [[nodiscard]] const counters& tally() const noexcept override { return link_.tally(); }
    void close(std::error_code cause) noexcept override { link_.close(cause); }

private:
    void on_open() override {
        replies_.emplace(link_);
        calls_.emplace(link_);
        if (const auto error = link_.role() == link_role::client ? calls_->start() : std::error_code{}) {
            return link_.close(error);
        }
        events_.on_open();
    }

    void on_completions(std::span<const completion> batch) override {
        const auto on_message = [this](xdr::bytes&& message, const std::optional<std::uint32_t>& invalidated) {
            if (invalidated || !take_short(message)) { take_any(std::move(message), invalidated); }
        };
        link_.deliver(batch, on_message, [this] { replies_->resume(); });
    }

    /// A shortcut for a sound message with no chunks. Returns false if it has done nothing.
    [[gnu::always_inline]] bool take_short(xdr::bytes& message) {
        if (!has_short_header(message.span())) { return false; }
        const std::uint32_t xid = word_at(message.data(), 0);
        const auto start = peek_start(message.span().subspan(min_header_bytes));
        if (!start || start->xid != xid) { return false; }
        if (start->way == direction::call) { return replies_->take_short(xid, message); }
        return start->way == direction::reply && calls_->take_short(xid, word_at(message.data(), 2), message);
    }

    [[gnu::noinline]] void take_any(xdr::bytes&& message, std::optional<std::uint32_t> invalidated) {
        const parsed_header header = parse_header(message.span(), lists_);
        message.remove_prefix(header.size);
        if (!is_call(header, lists_, message, link_.role())) {
            calls_->on_message(header, lists_, std::move(message), invalidated);
        } else if (invalidated) {
            link_.close(errc::peer_invalidated_wrong_key);
        } else {
            replies_->on_message(header, lists_, std::move(message));
        }
    }

    void on_closed(std::error_code cause) noexcept override {
        events_.on_closing(cause);
        if (calls_) { calls_->end_all(ending_for(cause)); }
        events_.on_closed(cause);
    }

    observer& events_;
    rdma_link link_;
    chunk_lists lists_;
    std::optional<rdma_calls> calls_;
    std::optional<rdma_replies> replies_;
};

}  // namespace

std::unique_ptr<channel> connect_rdma(channel_context& context, channel::observer& events, transport kind,
                                      provider& device, const socket_address& server) {
    return std::make_unique<rdma_channel>(context, events, link_role::client, kind, [&](queue_pair::observer& link) {
        return device.connect(context.home, server, link);
    });
}

std::unique_ptr<channel> accept_rdma(channel_context& context, channel::observer& events, transport kind,
                                     offer& client) {
    return std::make_unique<rdma_channel>(context, events, link_role::server, kind,
                                          [&](queue_pair::observer& link) { return client.adopt(context.home, link); });
}

}  // namespace rpcrdma::detail
