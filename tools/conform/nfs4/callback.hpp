#pragma once
/// The client's end of a session's backchannel (RFC 5661, section 20, and RFC 8167).

#include "tools/conform/probe.hpp"

namespace conform::nfs4 {

/// A wait gives up after this many callbacks that it is not for.
inline constexpr int max_stray_callbacks = 16;

struct recall {
    words session_id;
    std::uint32_t sequence_id = 0;
    words stateid;
};

[[nodiscard]] bool is_callback(const answer& message);

/// Replies to CB_NULL, CB_SEQUENCE and CB_RECALL, and refuses any other operation. Returns the recall, if it was one.
std::optional<recall> answer_callback(probe& link, const answer& callback);

}  // namespace conform::nfs4
