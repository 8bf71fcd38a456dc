#pragma once
/// Trials bring about the occasion for a check. Each function makes one attempt, which may leave the check undecided.

#include "responder.hpp"

namespace conform::clients {

using trial = void(responder& server, const criterion& asked);

trial hold_first_call, hold_calls_at_grant, hold_calls_at_shrunk_grant;
trial announce_nothing, announce_foreign_data, resend_chunked_call, resend_under_lower_threshold;
trial fill_raised_threshold, invalidate_remotely, understate_long_reply;
trial reuse_read_chunk, reuse_write_chunk, reuse_reply_chunk, reuse_chunk_after_error;
trial send_err_vers, send_err_chunk;
trial send_short_message, send_other_version, send_cut_lists, send_unknown_error, send_rdma_msgp, send_rdma_done;

inline bool any_call(const call& /*made*/) { return true; }

/// Answers a few calls, and returns the one that has the XID of `lost`, if that is among them.
std::optional<call> await_resend(responder& server, const call& lost);

}  // namespace conform::clients
