#pragma once
/// Everything that a client is held to.

#include "tools/conform/finding.hpp"

namespace conform::clients {

struct criterion {
    rule checked;
    /// What the client must bring about, or else the check is skipped. It follows "it needs".
    std::string_view occasion;
};

namespace criteria {

using enum strength;

inline constexpr criterion private_form{
    {"private-form", must, "8797 4", "private data has version 1, and no reserved bit"}, "private data"};

inline constexpr criterion header_version{{"header-version", must, "8166 4.2.2", "a header has version 1"}, "a call"};
inline constexpr criterion header_type{{"header-type", must, "8166 4.2.4", "a call is RDMA_MSG or RDMA_NOMSG"},
                                       "a call of version 1"};
inline constexpr criterion header_form{
    {"header-form", must, "8166 4.2.4", "the lists parse, and the call is where the type says"}, "a call of version 1"};
inline constexpr criterion header_xid{{"header-xid", must, "8166 4.2.1", "the header has the XID of its call"},
                                      "a call that parses"};

inline constexpr criterion credits_first{
    {"credits-first", must, "8166 3.3.3", "a connection has one call until its first reply"},
    "several calls that wait for a new connection"};
inline constexpr criterion credits_grant{{"credits-grant", must, "8166 3.3.1", "calls in flight keep to the grant"},
                                         "more than five calls at once"};
inline constexpr criterion credits_shrink{
    {"credits-shrink", must, "8166 3.3.1", "calls in flight keep to a grant that shrinks"}, "several calls at once"};

inline constexpr criterion inline_threshold{
    {"inline-threshold", must, "8797 4.2", "a Send keeps to the threshold that was agreed"}, "a call of 2 to 4 KiB"};
inline constexpr criterion inline_default{
    {"inline-default", must, "8797 5.1", "with no private data, a Send has at most 1024 bytes"},
    "a call of 1 to 4 KiB"};
inline constexpr criterion inline_foreign{
    {"inline-foreign", must, "8797 5.2", "another protocol's private data counts as none"}, "a call of 1 to 4 KiB"};
inline constexpr criterion inline_raised{
    {"inline-raised", must, "8797 4", "a reply may fill a threshold that has risen since the last connection"},
    "an inline reply of 2 to 4 KiB"};

inline constexpr criterion read_eligible{
    {"read-eligible", must, "8166 6.1", "only a DDP-eligible argument has a Read chunk"}, "a Read chunk"};
inline constexpr criterion read_position{
    {"read-position", must, "8166 3.4.5", "a Read chunk's position is that of its item's first byte"}, "a Read chunk"};
inline constexpr criterion read_length{
    {"read-length", must, "8166 3.4.5.2", "a Read chunk is as long as its item, with or without the pad"},
    "a Read chunk"};
inline constexpr criterion read_no_pad{{"read-no-pad", should, "8166 3.4.5.2", "a Read chunk leaves out the pad"},
                                       "a Read chunk of odd length"};
inline constexpr criterion read_inline_pad{
    {"read-inline-pad", must, "8166 3.4.4.4", "an item's pad leaves the inline stream with it"},
    "a Read chunk of odd length"};
inline constexpr criterion read_zero_pad{{"read-zero-pad", must, "8166 3.5.3", "a position-zero chunk keeps the pad"},
                                         "a long call"};

inline constexpr criterion write_room{{"write-room", must, "8166 3.4.6", "a Write chunk has room for its result"},
                                      "a Write chunk"};
inline constexpr criterion write_no_pad{
    {"write-no-pad", should, "8166 3.4.6.2", "a Write chunk has no room for the pad"},
    "a Write chunk for a result of odd length"};
inline constexpr criterion write_data{{"write-data", must, "8166 3.4.6.1", "what was read is written back unchanged"},
                                      "the copy of a file over NFS"};

inline constexpr criterion reply_room{
    {"reply-room", must, "8166 4.3.3", "a reply above the threshold has chunks that hold it"},
    "a reply above the threshold"};
inline constexpr criterion reply_header{
    {"reply-header", must, "8166 4.3.3", "so has a reply that only its header takes above the threshold"},
    "a reply within 28 bytes of the threshold"};
inline constexpr criterion reply_length{
    {"reply-length", must, "8166 4.3.3", "a long reply ends where the header says, whatever follows in the chunk"},
    "a Reply chunk for READDIR or PING_LONG"};

inline constexpr criterion fence_read{{"fence-read", must, "8166 4.4.1", "a Read chunk's rkey is dead after the reply"},
                                      "a Read chunk, and a call after it"};
inline constexpr criterion fence_write{
    {"fence-write", must, "8166 4.4.1", "a Write chunk's rkey is dead after the reply"},
    "a Write chunk, and a call after it"};
inline constexpr criterion fence_reply{
    {"fence-reply", must, "8166 4.4.1", "a Reply chunk's rkey is dead after the reply"},
    "a Reply chunk, and a call after it"};
inline constexpr criterion fence_error{
    {"fence-error", must, "8166 4.4.1", "a Write chunk's rkey is dead after RDMA_ERROR"},
    "a Write chunk, and a connection that outlasts an error"};
inline constexpr criterion invalidate_taken{
    {"invalidate-taken", must, "8797 4.1", "a client that sets R takes a Send With Invalidate"},
    "R in the private data, and a chunk"};

inline constexpr criterion error_vers{{"error-vers", must, "8166 4.5", "ERR_VERS ends its call for good"}, "work"};
inline constexpr criterion error_chunk{{"error-chunk", must, "8166 4.5", "ERR_CHUNK ends its call for good"}, "work"};

inline constexpr std::string_view queued_calls = "calls that wait for a credit";
inline constexpr criterion drop_short{{"drop-short", must, "8166 4.5", "a message under 28 bytes is discarded"},
                                      queued_calls};
inline constexpr criterion drop_version{{"drop-version", must, "8166 4.5", "a reply of another version is discarded"},
                                        queued_calls};
inline constexpr criterion drop_lists{{"drop-lists", must, "8166 4.5", "a reply whose lists do not parse is discarded"},
                                      queued_calls};
inline constexpr criterion drop_error{
    {"drop-error", must, "8166 4.5", "an RDMA_ERROR that does not decode is discarded"}, queued_calls};
inline constexpr criterion drop_msgp{{"drop-msgp", must, "8166 4.6.1", "RDMA_MSGP is discarded"}, queued_calls};
inline constexpr criterion drop_done{{"drop-done", must, "8166 4.6.2", "RDMA_DONE is discarded"}, queued_calls};

inline constexpr criterion resend_call{
    {"resend-call", must, "8166 4.5.5", "a call that is sent again is the same, in chunks of the new connection"},
    "a call with a Read chunk that is sent again"};
inline constexpr criterion resend_framing{
    {"resend-framing", must, "8797 4", "a call that is sent again keeps to the new connection's threshold"},
    "an inline call of 2 to 4 KiB that is sent again"};

}  // namespace criteria
}  // namespace conform::clients
