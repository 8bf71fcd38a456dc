#pragma once

#include "tests/support/words.hpp"

#include <rpcrdma/request.hpp>

#include <functional>
#include <memory>

namespace rpcrdma::test {

/// One way in which an NFSv4 server goes wrong above the transport, or is merely odd.
enum class nfs4_flaw : std::uint8_t {
    none,
    /// It takes the inline bytes that follow a small WRITE's length word for the data in its Read chunk.
    stores_tail,
    /// Two Read chunks get each other's first byte.
    mixes_read_chunks,
    /// A WRITE runs although an earlier operation has failed.
    writes_after_failure,
    /// Of a link's text it keeps only whole words.
    cuts_link_text,
    /// A READ with no data leaves its Write chunk to the next.
    passes_chunk_on,
    /// The last eligible result takes the first Write chunk.
    places_last,
    keeps_link_text_inline,
    /// No result takes a Write chunk if the COMPOUND fails.
    places_only_on_success,
    /// Each READ after the first has zeros for its data.
    loses_later_reads,
    raises_session_sizes,
    /// It holds a call to ca_maxrequestsize with the transport header.
    counts_transport_header,
    ignores_max_response,
    runs_replay_again,
    /// The slot keeps the results as they were sent, with no data that a Write chunk took.
    caches_reduced,
    /// A replay uses no Write chunk.
    replays_inline,
    /// The slot keeps a READ's result, and not its data.
    caches_no_data,
    /// The backchannel stays with the session's first connection.
    ignores_rebinding,
    /// It never frees the slot of a callback.
    ignores_callback_reply,

    // These break no rule.
    moves_little,
    delegates_nothing,
    /// It sends CB_NULL as soon as it has a backchannel.
    tries_backchannel,
    in_grace,
    full,
};

/// As much of an NFSv4.0 and 4.1 server as rpcrdma-conform uses, in memory. Its export is `/srv/scratch`.
class nfs4_server {
public:
    explicit nfs4_server(nfs4_flaw wrong);
    ~nfs4_server();

    void operator()(request call);
    /// How many names the export has.
    [[nodiscard]] std::size_t entries() const;
    /// How many of its clients have a session.
    [[nodiscard]] std::size_t sessions() const;

    /// Changes the results of each COMPOUND, last of all.
    std::function<void(words&)> spoil_results = {};

private:
    struct state;
    class compound;

    std::unique_ptr<state> state_;
};

}  // namespace rpcrdma::test
