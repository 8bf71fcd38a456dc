#include "transport/src/sender.hpp"

#include "transport/src/guard.hpp"
#include "xdr/src/region.hpp"

#include <rpcrdma/error.hpp>

#include <algorithm>

namespace rpcrdma::detail {
namespace {

constexpr std::size_t block_bytes = 16 * 1024;

local_piece piece_of(std::span<std::byte> memory, std::uint32_t key) noexcept {
    return {memory.data(), static_cast<std::uint32_t>(memory.size()), key};
}

}  // namespace

sender::sender(queue_pair& device, send_ring& ring, const queue_sizes& granted, xdr::pool memory,
               counters& tally) noexcept
    : device_{device},
      ring_{ring},
      tally_{tally},
      memory_{std::move(memory)},
      gather_depth_{granted.gather_depth},
      inline_bytes_{granted.inline_bytes},
      pins_memory_{device.device().pins_memory} {}

result<payload_use> sender::send(const fixed_header& fixed, const chunk_lists& lists, cursor payload,
                                 std::optional<std::uint32_t> invalidate) {
    const std::size_t size = lists.header_bytes() + payload.remaining();
    if (const auto error = make_room(size)) { return error; }

    piece_list pieces;
    std::byte* end = write_header(next_, fixed, lists);
    bool gathered = false;
    if (payload.remaining() < min_gathered_bytes) {
        end = payload.copy_to(end);
    } else {
        gathered = gather(payload, end, pieces);
    }
    add_staged(end, pieces);
    add_send(pieces, size, invalidate);
    return gathered ? payload_use::gathered : payload_use::copied;
}

std::error_code sender::send_error(const fixed_header& call, std::uint32_t credits, error_type error) {
    const std::size_t size = error_bytes(error);
    if (const auto no_room = make_room(size)) { return no_room; }
    write_error(next_, call, credits, error);
    piece_list pieces;
    add_staged(next_ + size, pieces);
    add_send(pieces, size, std::nullopt);
    return {};
}

bool sender::lacks_room_for(const xdr::buffer& message) {
    return pins_memory_ && std::ranges::any_of(message.pieces(), [this](const xdr::bytes& piece) {
               return piece.size() >= min_gathered_bytes && region_of(piece) != nullptr && !key_of(piece);
           });
}

std::error_code sender::write(const segment& target, cursor data) {
    for (std::uint64_t offset = target.offset; !data.done();) {
        piece_list pieces;
        while (!data.done() && pieces.size() < gather_depth_) {
            xdr::bytes source = data.piece();
            auto memory = data.next();
            auto key = key_of(source);
            if (!key) {
                auto copy = take_from(memory_, memory.size());
                const auto copy_key = copy ? device_.pin(*copy, local_use::message) : copy.error();
                if (!copy_key) { return copy_key.error(); }
                source = std::move(*copy);
                key = *copy_key;
                std::ranges::copy(memory, source.data());
                tally_.copied_bytes += memory.size();
                memory = source.span();
            }
            hold(std::move(source));
            pieces.push_back(piece_of(memory, *key));
        }
        work_request& work = ring_.add(opcode::write);
        work.key = target.handle;
        work.remote_offset = offset;
        for (const local_piece& piece : pieces) {
            work.pieces[work.piece_count++] = piece;
            offset += piece.length;
        }
    }
    return {};
}

std::error_code sender::take_block(std::size_t size) {
    auto block = take_from(memory_, std::max(size, block_bytes));
    if (!block) { return block.error(); }
    const auto key = device_.pin(*block, local_use::message);
    if (!key) { return key.error(); }
    if (!block_.empty()) { hold(block_); }
    block_ = std::move(*block);
    block_key_ = *key;
    next_ = block_.data();
    return {};
}

/// Returns whether it left any piece where it lies. What it copies goes to `end`.
bool sender::gather(cursor payload, std::byte*& end, piece_list& pieces) {
    bool gathered = false;
    while (!payload.done()) {
        const xdr::bytes& source = payload.piece();
        const auto memory = payload.next();
        // What is staged takes a place before it, and what remains needs one after it.
        const std::size_t places = pieces.size() + (end != next_ ? 1 : 0) + 1 + (payload.done() ? 0 : 1);
        const bool large = memory.size() >= min_gathered_bytes;
        if (const auto key = large && places <= gather_depth_ ? key_of(source) : std::nullopt) {
            add_staged(end, pieces);
            pieces.push_back(piece_of(memory, *key));
            hold(source);
            gathered = true;
        } else {
            end = std::ranges::copy(memory, end).out;
            if (large) { tally_.copied_bytes += memory.size(); }
        }
    }
    return gathered;
}

void sender::add_staged(std::byte* end, piece_list& pieces) {
    if (end != next_) { pieces.push_back(piece_of({next_, end}, block_key_)); }
    next_ = end;
}

void sender::add_send(const piece_list& pieces, std::size_t size, std::optional<std::uint32_t> invalidate) {
    work_request& work = add_send(size, invalidate);
    for (const local_piece& piece : pieces) { work.pieces[work.piece_count++] = piece; }
}

/// Empty if the device cannot reach the piece where it lies.
std::optional<std::uint32_t> sender::key_of(const xdr::bytes& piece) {
    if (!pins_memory_) { return 0; }
    if (region_of(piece) == nullptr) { return std::nullopt; }
    const auto key = device_.pin(piece, local_use::message);
    return key ? std::optional{*key} : std::nullopt;
}

void sender::hold(xdr::bytes memory) {
    ring_.hold_for_next(std::move(memory));
    holding_ = true;
}

}  // namespace rpcrdma::detail
