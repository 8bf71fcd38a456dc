#include "transport/rpc/reservation_queue.hpp"

#include "transport/rpc/mailbox.hpp"

namespace rpcrdma::detail {

reservation_queue::reservation_queue(std::shared_ptr<account> of, loop& event_loop, resumer resume)
    : resume_{std::move(resume)},
      claim_{std::move(of), memory_use::reserved, event_loop, [this] { resume_granted(); }} {}

bool reservation_queue::reserve(request& call, std::size_t bytes, request_handler& then) {
    incoming_call& asking = request_access::peek(call);
    waiting_.reserve(waiting_.size() + 1);
    if (waiting_.empty()) {
        if (std::optional<charge> room = claim_.take(bytes, asking.held_bytes())) {
            asking.for_results.add(std::move(*room));
            return true;
        }
    }
    parked_bytes_ += asking.held_bytes();
    waiting_.push({std::move(call), bytes, std::move(then)});
    claim_.set_parked(parked_bytes_);
    return false;
}

void reservation_queue::abandon_all() noexcept {
    claim_.withdraw();
    while (!waiting_.empty()) { resume_first({}); }
}

/// Only a claim's first wait can throw, and that is behind it.
void reservation_queue::resume_granted() noexcept {
    while (!waiting_.empty()) {
        std::optional<charge> room = claim_.take(waiting_.front().bytes, parked_bytes_);
        if (!room) { return; }
        resume_first(std::move(*room));
    }
}

void reservation_queue::resume_first(charge room) noexcept {
    entry first = waiting_.pop();
    incoming_call& call = request_access::peek_kept(first.call);
    parked_bytes_ -= call.held_bytes();
    call.for_results.add(std::move(room));
    resume_(first.then, std::move(first.call));
}

}  // namespace rpcrdma::detail
