#include "transport/rdma/sender.hpp"

#include "transport/support/guard.hpp"
#include "xdr/src/arena_state.hpp"
#include "xdr/src/piped.hpp"

#include <rpcrdma/error.hpp>

#include <algorithm>

namespace rpcrdma::detail {
namespace {

constexpr std::size_t max_block_bytes = 16 * 1024;
constexpr std::uint32_t min_turns_per_block = 8;

sge sge_of(std::span<std::byte> memory, std::uint32_t lkey) noexcept {
    return {memory.data(), static_cast<std::uint32_t>(memory.size()), lkey};
}

}  // namespace

sender::sender(queue_pair& qp, send_ring& ring, const queue_sizes& granted, xdr::pool memory, counters& counts) noexcept
    : qp_{qp},
      ring_{ring},
      counts_{counts},
      memory_{std::move(memory)},
      gather_depth_{granted.gather_depth},
      inline_bytes_{granted.inline_bytes},
      needs_lkeys_{qp.caps().needs_lkeys} {}

result<payload_use> sender::send(const fixed_header& fixed, const chunk_lists& lists, cursor payload,
                                 std::optional<std::uint32_t> invalidate) {
    const std::size_t size = lists.header_bytes() + payload.remaining();
    if (const auto error = make_room(size)) { return error; }

    sge_list sges;
    std::byte* end = write_header(next_, fixed, lists);
    bool gathered = false;
    if (payload.remaining() < min_gathered_bytes) {
        end = payload.copy_to(end);
    } else {
        gathered = gather(payload, end, sges);
    }
    add_staged(end, sges);
    add_send(sges, size, invalidate);
    return gathered ? payload_use::gathered : payload_use::copied;
}

std::error_code sender::send_error(const fixed_header& call, std::uint32_t credits, error_type error) {
    const std::size_t size = error_bytes(error);
    if (const auto no_room = make_room(size)) { return no_room; }
    write_error(next_, call, credits, error);
    sge_list sges;
    add_staged(next_ + size, sges);
    add_send(sges, size, std::nullopt);
    return {};
}

/// The blocks that it tries for copies go back to the pool, still registered.
bool sender::lacks_room_for(const xdr::buffer& message) {
    if (!needs_lkeys_) { return false; }
    std::vector<xdr::bytes> for_copies;
    for (const xdr::bytes& piece : message.pieces()) {
        if (piece.size() < min_gathered_bytes || lkey_of(piece)) { continue; }
        const result<xdr::bytes> block = take_from(memory_, piece.size());
        if (!block || !lkey_of(*block)) { return true; }
        for_copies.push_back(*block);
    }
    return false;
}

std::error_code sender::write(std::span<const reply_layout::write> writes) {
    for (auto [target, data] : writes) {
        for (std::uint64_t offset = target.offset; !data.done();) {
            if (pipe_of(data.piece()) != no_pipe) {
                offset += write_piped(data, target.handle, offset);
                continue;
            }
            sge_list sges;
            while (!data.done() && sges.size() < gather_depth_ && pipe_of(data.piece()) == no_pipe) {
                const result<sge> source = take_source(data);
                if (!source) { return source.error(); }
                sges.push_back(*source);
            }
            work_request& work = ring_.add(opcode::write);
            work.rkey = target.handle;
            work.remote_offset = offset;
            for (const sge& each : sges) {
                work.sges[work.sge_count++] = each;
                offset += each.length;
            }
        }
    }
    return {};
}

/// Adds a Write for the next piece of `data`, and returns its length.
std::uint32_t sender::write_piped(cursor& data, std::uint32_t rkey, std::uint64_t offset) {
    const int pipe = pipe_of(data.piece());
    hold(data.piece());
    work_request& work = ring_.add(opcode::write);
    work.rkey = rkey;
    work.remote_offset = offset;
    work.pipe = pipe;
    work.sge_count = 1;
    work.sges[0] = sge_of(data.next(), 0);
    return work.sges[0].length;
}

/// Takes the next piece of `data` for the next request: where it lies, or else as a copy that the device can reach.
result<sge> sender::take_source(cursor& data) {
    const xdr::bytes& piece = data.piece();
    const std::span<std::byte> memory = data.next();
    if (const auto lkey = lkey_of(piece)) {
        hold(piece);
        return sge_of(memory, *lkey);
    }
    const result<xdr::bytes> copy = take_from(memory_, memory.size());
    if (!copy) { return copy.error(); }
    const result<std::uint32_t> lkey = qp_.register_local(*copy, local_use::message);
    if (!lkey) { return lkey.error(); }
    std::ranges::copy(memory, copy->data());
    counts_.copied_bytes += memory.size();
    hold(*copy);
    return sge_of(copy->span(), *lkey);
}

void sender::trim() noexcept {
    // A provider that copies what it sends has done so once it has nothing left to deliver.
    const bool is_sent = !ring_.has_waiting() && qp_.caps().tracks_delivery && !qp_.has_undelivered();
    if (block_.size() > min_block_bytes && (is_sent || ring_.retired() == ring_.next_wr_id())) {
        block_ = {};
        next_ = nullptr;
    }
}

std::error_code sender::take_block(std::size_t size) {
    const std::size_t usual = turns_of_block_ < min_turns_per_block ? 2 * block_.size() : block_.size();
    auto block = take_from(memory_, std::max(size, std::clamp(usual, min_block_bytes, max_block_bytes)));
    if (!block) { return block.error(); }
    const auto lkey = qp_.register_local(*block, local_use::message);
    if (!lkey) { return lkey.error(); }
    if (!block_.empty()) { hold(block_); }
    block_ = std::move(*block);
    turns_of_block_ = 0;
    block_lkey_ = *lkey;
    next_ = block_.data();
    return {};
}

/// Returns whether it left any piece where it lies. What it copies goes to `end`.
bool sender::gather(cursor payload, std::byte*& end, sge_list& sges) {
    bool gathered = false;
    while (!payload.done()) {
        const xdr::bytes& source = payload.piece();
        read_pipe(source);
        const auto memory = payload.next();
        // An SGE for this piece needs another before it for the copied bytes, and one after it for the rest.
        const std::size_t places = sges.size() + (end != next_ ? 1 : 0) + 1 + (payload.done() ? 0 : 1);
        const bool large = memory.size() >= min_gathered_bytes;
        std::optional<std::uint32_t> lkey;
        if (large && places <= gather_depth_) { lkey = lkey_of(source); }
        if (lkey) {
            add_staged(end, sges);
            sges.push_back(sge_of(memory, *lkey));
            hold(source);
            gathered = true;
        } else {
            end = std::ranges::copy(memory, end).out;
            if (large) { counts_.copied_bytes += memory.size(); }
        }
    }
    return gathered;
}

void sender::add_staged(std::byte* end, sge_list& sges) {
    if (end != next_) { sges.push_back(sge_of({next_, end}, block_lkey_)); }
    next_ = end;
}

void sender::add_send(const sge_list& sges, std::size_t size, std::optional<std::uint32_t> invalidate) {
    work_request& work = add_send(size, invalidate);
    for (const sge& piece : sges) { work.sges[work.sge_count++] = piece; }
}

/// Returns nothing if the device cannot reach the piece where it lies.
std::optional<std::uint32_t> sender::lkey_of(const xdr::bytes& piece) {
    if (!needs_lkeys_) { return 0; }
    if (arena_of(piece) == nullptr) { return std::nullopt; }
    const auto lkey = qp_.register_local(piece, local_use::message);
    return lkey ? std::optional{*lkey} : std::nullopt;
}

void sender::hold(xdr::bytes memory) {
    ring_.hold_for_next(std::move(memory));
    holding_ = true;
}

}  // namespace rpcrdma::detail
