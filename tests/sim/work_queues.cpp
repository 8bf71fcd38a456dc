#include "tests/sim/work_queues.hpp"

#include "tests/sim/rules.hpp"

namespace rpcrdma::sim {

work_queues::work_queues(const detail::queue_sizes& granted) : granted_{granted} {
    require(granted.completion_depth >= std::uint64_t{granted.send_depth} + granted.receive_depth,
            "asked for a completion queue of {}, which {} sends and {} receives can overflow", granted.completion_depth,
            granted.send_depth, granted.receive_depth);
}

void work_queues::accept(const detail::work_request& request, std::uint32_t read_depth) {
    require(!last_wr_id_ || request.wr_id == *last_wr_id_ + 1, "posted the ticket {} after the ticket {}",
            request.wr_id, last_wr_id_.value_or(0));
    require(send_places_taken_ < granted_.send_depth, "overflowed its send queue of {}", granted_.send_depth);
    check_shape(request);
    if (request.operation == detail::opcode::read) {
        require(request.signaled, "posted an unsignaled Read");
        require(read_tickets_.size() < read_depth, "posted a Read beyond the link's depth of {}", read_depth);
        read_tickets_.push_back(request.wr_id);
    }
    last_wr_id_ = request.wr_id;
    ++send_places_taken_;
}

void work_queues::accept(const detail::receive_request& request) {
    require(!shares_receives(), "posted a Receive to a QP that shares them");
    require(receive_places_taken_ < granted_.receive_depth, "overflowed its receive queue of {}",
            granted_.receive_depth);
    receives_.push_back(request);
    ++receive_places_taken_;
}

detail::receive_request work_queues::take_receive(std::size_t length) {
    require_of_peer(!receives_.empty(), device_errc::no_receive_posted, "sent {} bytes with no Receive posted", length);
    const detail::receive_request first = receives_.front();
    require_of_peer(length <= first.buffer.length, device_errc::send_too_large,
                    "sent {} bytes to a Receive buffer of {}", length, first.buffer.length);
    receives_.pop_front();
    return first;
}

void work_queues::receive_shared(std::span<const std::byte> message) {
    require_of_peer(message.size() <= granted_.receive_bytes, device_errc::send_too_large,
                    "sent {} bytes to a shared Receive of {}", message.size(), granted_.receive_bytes);
    shared_messages_[messages_received_].assign(message.begin(), message.end());
    complete(
        {detail::completion::queue::receive, messages_received_++, static_cast<std::uint32_t>(message.size()), {}});
}

void work_queues::forget_polled_messages() noexcept {
    shared_messages_.erase(shared_messages_.begin(), shared_messages_.lower_bound(messages_polled_));
}

std::size_t work_queues::poll(std::span<detail::completion> out) noexcept {
    forget_polled_messages();
    const std::size_t count = std::min(out.size(), completions_.size());
    for (detail::completion& polled : out.first(count)) {
        polled = completions_.front();
        completions_.pop_front();
        free_places(polled);
    }
    return count;
}

void work_queues::check_shape(const detail::work_request& request) const {
    const unsigned pieces = request.sge_count;
    require(pieces <= granted_.gather_depth, "gathered {} pieces where {} were granted", pieces, granted_.gather_depth);
    require(request.operation != detail::opcode::read || pieces == 1, "posted a Read with {} pieces", pieces);
    require(!is_for_window(request.operation) || pieces == 0, "posted a bind or an invalidate with pieces");
    if (!request.inline_data) { return; }

    require(is_send(request.operation), "posted inline data that is not a Send");
    std::uint64_t length = 0;
    for (const auto& piece : request.local()) { length += piece.length; }
    require(length <= granted_.inline_bytes, "posted {} bytes inline where {} were granted", length,
            granted_.inline_bytes);
}

void work_queues::free_places(const detail::completion& polled) noexcept {
    if (polled.from == detail::completion::queue::receive) {
        if (shares_receives()) {
            ++messages_polled_;
        } else {
            --receive_places_taken_;
        }
        return;
    }
    send_places_taken_ = *last_wr_id_ - polled.id;
    if (!read_tickets_.empty() && read_tickets_.front() == polled.id) { read_tickets_.pop_front(); }
}

}  // namespace rpcrdma::sim
