#pragma once
/// The life of a call on one RDMA connection, as its requester sees it.
///
///                sent                   replied              fenced, abandoned or closed
///        done --------> awaiting_reply ---------> fencing ------------------------------> done
///                          |        |
///                   closed |        | abandoned               replied or closed
///                          v        +-----------> abandoned ----------------------------> done
///                         done

#include <cstdint>
#include <optional>

namespace rpcrdma::detail {

enum class call_state : std::uint8_t {
    /// The call holds nothing, and its record is free for the next.
    done,
    /// The call holds a credit and its XID, and the responder can reach its chunks.
    awaiting_reply,
    /// The reply has returned the credit. But the caller cannot have its memory back until the rkeys are invalid and
    /// the Send has stopped reading it (RFC 8166, section 4.4.1).
    fencing,
    /// The caller has gone, and has its memory back. The responder may still be at work, so the credit and the XID stay
    /// taken.
    abandoned,
};

enum class call_event : std::uint8_t {
    sent,       ///< Its Send is in the send ring.
    replied,    ///< A reply or an RDMA_ERROR has come with its XID.
    fenced,     ///< The last work request that uses the caller's memory has completed.
    abandoned,  ///< It was cancelled, or has timed out.
    closed,     ///< The connection has closed, which invalidates every rkey.
};

/// Returns nothing for an event that cannot happen in that state.
constexpr std::optional<call_state> next_state(call_state from, call_event event) noexcept {
    switch (from) {
    case call_state::done:
        if (event == call_event::sent) { return call_state::awaiting_reply; }
        break;
    case call_state::awaiting_reply:
        if (event == call_event::replied) { return call_state::fencing; }
        if (event == call_event::abandoned) { return call_state::abandoned; }
        if (event == call_event::closed) { return call_state::done; }
        break;
    case call_state::fencing:
        if (event != call_event::sent && event != call_event::replied) { return call_state::done; }
        break;
    case call_state::abandoned:
        if (event == call_event::replied || event == call_event::closed) { return call_state::done; }
        break;
    }
    return std::nullopt;
}

}  // namespace rpcrdma::detail
