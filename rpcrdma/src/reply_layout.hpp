#pragma once
/// The responder's use of the chunks that a call offered (RFC 8166, sections 3.4.6, 3.5 and 4.3).

#include "rpcrdma/src/header.hpp"
#include "xdr/src/cursor.hpp"

#include <rpcrdma/xdr/buffer.hpp>

#include <optional>
#include <vector>

namespace rpcrdma::detail {

/// How one reply travels. One object serves reply after reply, so that nothing is allocated.
class reply_layout {
public:
    /// One RDMA Write.
    struct write {
        segment target;
        cursor data;
    };

    /// Plans `reply`, which must outlive the plan, and turns the call's `lists` into the reply's: no Read list, and
    /// each length the bytes to be written. Returns false if it does not fit; that calls for ERR_CHUNK.
    [[nodiscard]] bool plan(const xdr::buffer& reply, chunk_lists& lists, std::uint32_t threshold);

    [[nodiscard]] message_type type() const noexcept { return type_; }
    /// Returns the RDMA Writes, which must be posted before the Send.
    [[nodiscard]] std::span<const write> writes() const noexcept { return writes_; }
    /// Returns what follows the header in the Send.
    [[nodiscard]] cursor payload() const noexcept { return payload_; }

    /// Releases the reply's memory.
    void clear() noexcept;

private:
    [[nodiscard]] bool fill(std::span<segment> chunk, cursor data);

    message_type type_ = message_type::msg;
    std::vector<write> writes_;
    cursor payload_;
    std::vector<xdr::buffer::item> moved_;
    xdr::buffer reduced_;
};

/// Returns the handle (rkey) that a reply may invalidate, if the call has exactly one. Of several, some may be shared
/// with other calls, as Linux's write pad is (RFC 8797, section 4.1).
std::optional<std::uint32_t> sole_handle(const chunk_lists& lists) noexcept;

}  // namespace rpcrdma::detail
