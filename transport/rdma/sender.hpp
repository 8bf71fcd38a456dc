#pragma once

#include "rpcrdma/src/reply_layout.hpp"
#include "transport/rdma/send_ring.hpp"
#include "transport/support/guard.hpp"

#include <rpcrdma/xdr/buffer.hpp>
#include <rpcrdma/xdr/pool.hpp>

#include <cstring>
#include <optional>

namespace rpcrdma::detail {

enum class payload_use : std::uint8_t {
    copied,
    gathered,  ///< The device reads the payload where it lies, until the Send retires.
};

/// Turns messages into Sends and Writes: small pieces are copied together, and large ones go from where they lie if
/// the device can reach them there. After an error nothing of a Send has been added, but some of a Write may have.
class sender {
public:
    /// Below this a copy is cheaper than an SGE, a reference and a completion.
    static constexpr std::size_t min_gathered_bytes = 2048;
    static constexpr std::size_t min_block_bytes = 2048;

    sender(queue_pair& qp, send_ring& ring, const queue_sizes& granted, xdr::pool memory, counters& counts) noexcept;

    [[nodiscard]] result<payload_use> send(const fixed_header& fixed, const chunk_lists& lists, cursor payload,
                                           std::optional<std::uint32_t> invalidate = {});
    /// Whether send() would copy a payload that lies in this one piece. A message in several pieces is passed as empty.
    [[nodiscard]] static bool would_copy(std::span<const std::byte> flat) noexcept {
        return !flat.empty() && flat.size() < min_gathered_bytes;
    }
    /// The fast path of send(), for such a payload and no chunks. If it returns false, shortage() says why.
    [[nodiscard]] bool send_chunkless(std::uint32_t xid, std::uint32_t credits, std::span<const std::byte> payload) {
        const auto size = static_cast<std::uint32_t>(min_header_bytes + payload.size());
        if (size > block_.end() - next_) [[unlikely]] {
            shortage_ = catching([&] { return take_block(size); });
            if (shortage_) { return false; }
        }
        work_request& work = add_send(size, std::nullopt);
        work.sge_count = 1;
        work.sges[0] = {next_, size, block_lkey_};
        std::memcpy(write_chunkless_header(std::exchange(next_, next_ + size), xid, credits), payload.data(),
                    payload.size());
        return true;
    }
    [[nodiscard]] std::error_code shortage() const noexcept { return shortage_; }
    [[nodiscard]] std::error_code send_error(const fixed_header& call, std::uint32_t credits, error_type error);
    /// Whether a large piece of the message lies in an arena that the device cannot register now.
    [[nodiscard]] bool lacks_room_for(const xdr::buffer& message);
    /// Adds RDMA Writes, which a Send must follow. Only that Send tells the peer of them. They may have piped pieces if
    /// the QP writes from pipes.
    [[nodiscard]] std::error_code write(std::span<const reply_layout::write> writes);
    /// Call this at the end of each turn that has sent something.
    void end_turn() noexcept { ++turns_of_block_; }
    /// Lets go of a large block, if the device has done with it. The next is small again.
    void trim() noexcept;

private:
    using sge_list = boost::container::small_vector<sge, max_gather_depth>;

    [[nodiscard]] std::error_code make_room(std::size_t size) {
        return size <= static_cast<std::size_t>(block_.end() - next_) ? std::error_code{} : take_block(size);
    }
    [[nodiscard]] std::error_code take_block(std::size_t size);
    [[nodiscard]] std::uint32_t write_piped(cursor& data, std::uint32_t rkey, std::uint64_t offset);
    [[nodiscard]] result<sge> take_source(cursor& data);
    [[nodiscard]] bool gather(cursor payload, std::byte*& end, sge_list& sges);
    void add_staged(std::byte* end, sge_list& sges);
    work_request& add_send(std::size_t size, std::optional<std::uint32_t> invalidate) {
        work_request& work = ring_.add(invalidate ? opcode::send_with_invalidate : opcode::send);
        work.rkey = invalidate.value_or(0);
        work.signaled = std::exchange(holding_, false);
        if (size <= inline_bytes_) {
            work.inline_data = true;
            ++counts_.inline_data_sends;
        }
        return work;
    }
    void add_send(const sge_list& sges, std::size_t size, std::optional<std::uint32_t> invalidate);
    [[nodiscard]] std::optional<std::uint32_t> lkey_of(const xdr::bytes& piece);
    void hold(xdr::bytes memory);

    queue_pair& qp_;
    send_ring& ring_;
    counters& counts_;
    xdr::pool memory_;
    std::uint32_t gather_depth_;
    std::uint32_t inline_bytes_;
    bool needs_lkeys_;
    /// Memory is held that only a completion gives back, so the next Send is signaled.
    bool holding_ = false;
    /// Headers and copies fill a block from the front. A full one goes back when its last Send has retired.
    xdr::bytes block_;
    /// A block that fills within a few turns is followed by a larger one.
    std::uint32_t turns_of_block_ = 0;
    std::uint32_t block_lkey_ = 0;
    std::byte* next_ = nullptr;
    std::error_code shortage_;
};

}  // namespace rpcrdma::detail
