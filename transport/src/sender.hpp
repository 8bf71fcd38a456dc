#pragma once

#include "rpcrdma/src/header.hpp"
#include "transport/src/send_ring.hpp"

#include <rpcrdma/xdr/buffer.hpp>
#include <rpcrdma/xdr/pool.hpp>

#include <cstring>
#include <optional>

namespace rpcrdma::detail {

enum class payload_use : std::uint8_t {
    copied,
    gathered,  ///< The device reads it until the Send retires.
};

/// Turns messages into Sends and Writes: small pieces are copied together, and large ones go from where they lie if
/// the device can reach them there. After an error nothing of a Send has been added, but some of a Write may have.
class sender {
public:
    sender(queue_pair& device, send_ring& ring, const queue_sizes& granted, xdr::pool memory, counters& tally) noexcept;

    [[nodiscard]] result<payload_use> send(const fixed_header& fixed, const chunk_lists& lists, cursor payload,
                                           std::optional<std::uint32_t> invalidate = {});
    /// A shortcut for a message with no chunks, which fits the threshold. Returns false if it has done nothing.
    [[nodiscard]] bool send_short(std::uint32_t xid, std::uint32_t credits, std::span<const std::byte> payload) {
        const auto size = static_cast<std::uint32_t>(min_header_bytes + payload.size());
        if (payload.size() >= min_gathered_bytes || (size > block_.end() - next_ && take_block(size))) { return false; }
        work_request& work = add_send(size, std::nullopt);
        work.piece_count = 1;
        work.pieces[0] = {next_, size, block_key_};
        std::memcpy(write_short_header(std::exchange(next_, next_ + size), xid, credits), payload.data(),
                    payload.size());
        return true;
    }
    [[nodiscard]] std::error_code send_error(const fixed_header& call, std::uint32_t credits, error_type error);
    /// Whether a large piece of the message lies in an arena that the device cannot register now.
    [[nodiscard]] bool lacks_room_for(const xdr::buffer& message);
    /// A Send must follow.
    [[nodiscard]] std::error_code write(const segment& target, cursor data);

private:
    /// Below this a copy is cheaper than a piece, a reference and a completion.
    static constexpr std::size_t min_gathered_bytes = 2048;

    using piece_list = boost::container::small_vector<local_piece, max_gather_depth>;

    [[nodiscard]] std::error_code make_room(std::size_t size) {
        return size <= static_cast<std::size_t>(block_.end() - next_) ? std::error_code{} : take_block(size);
    }
    [[nodiscard]] std::error_code take_block(std::size_t size);
    [[nodiscard]] bool gather(cursor payload, std::byte*& end, piece_list& pieces);
    void add_staged(std::byte* end, piece_list& pieces);
    work_request& add_send(std::size_t size, std::optional<std::uint32_t> invalidate) {
        work_request& work = ring_.add(invalidate ? opcode::send_with_invalidate : opcode::send);
        work.key = invalidate.value_or(0);
        work.signaled = std::exchange(holding_, false);
        if (size <= inline_bytes_) {
            work.inline_data = true;
            ++tally_.inline_data_sends;
        }
        return work;
    }
    void add_send(const piece_list& pieces, std::size_t size, std::optional<std::uint32_t> invalidate);
    [[nodiscard]] std::optional<std::uint32_t> key_of(const xdr::bytes& piece);
    void hold(xdr::bytes memory);

    queue_pair& device_;
    send_ring& ring_;
    counters& tally_;
    xdr::pool memory_;
    std::uint32_t gather_depth_;
    std::uint32_t inline_bytes_;
    bool pins_memory_;
    /// Memory is held that only a completion gives back, so the next Send is signaled.
    bool holding_ = false;
    /// Headers and copies fill a block from the front. A full one goes back when its last Send has retired.
    xdr::bytes block_;
    std::uint32_t block_key_ = 0;
    std::byte* next_ = nullptr;
};

}  // namespace rpcrdma::detail
