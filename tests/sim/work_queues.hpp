#pragma once

#include "transport/provider/provider.hpp"

#include <deque>
#include <map>

namespace rpcrdma::sim {

/// The room in the send, receive and completion queues of one queue pair. Its functions throw `violation` or
/// `peer_fault`. As on hardware, a request keeps its place until a completion that covers it has been polled. So a
/// completion queue as deep as both others, which the constructor demands, cannot overflow.
class work_queues {
public:
    explicit work_queues(const detail::queue_sizes& granted);

    void accept(const detail::work_request& request, std::uint32_t read_depth);
    void accept(const detail::receive_request& request);
    /// The buffer for a Send from the peer.
    [[nodiscard]] detail::receive_request take_receive(std::size_t length);

    [[nodiscard]] bool shares_receives() const noexcept { return granted_.shared_receives > 0; }
    void receive_shared(std::span<const std::byte> message);
    [[nodiscard]] std::span<const std::byte> shared_message(std::uint64_t id) const { return shared_messages_.at(id); }
    void forget_polled_messages() noexcept;

    void complete(const detail::completion& done) { completions_.push_back(done); }
    [[nodiscard]] bool ready() const noexcept { return !completions_.empty(); }
    [[nodiscard]] std::size_t poll(std::span<detail::completion> out) noexcept;

private:
    void check_shape(const detail::work_request& request) const;
    void free_places(const detail::completion& polled) noexcept;

    detail::queue_sizes granted_;
    std::optional<std::uint64_t> last_wr_id_;
    std::uint64_t send_places_taken_ = 0;
    std::deque<std::uint64_t> read_tickets_;
    std::uint32_t receive_places_taken_ = 0;
    std::deque<detail::receive_request> receives_;
    std::deque<detail::completion> completions_;
    std::map<std::uint64_t, std::vector<std::byte>> shared_messages_;
    std::uint64_t messages_received_ = 0;
    std::uint64_t messages_polled_ = 0;
};

[[nodiscard]] constexpr bool is_send(detail::opcode operation) noexcept {
    return operation == detail::opcode::send || operation == detail::opcode::send_with_invalidate;
}

[[nodiscard]] constexpr bool is_for_window(detail::opcode operation) noexcept {
    return operation == detail::opcode::bind || operation == detail::opcode::invalidate;
}

}  // namespace rpcrdma::sim
