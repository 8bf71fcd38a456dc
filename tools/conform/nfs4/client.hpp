#pragma once

#include "compound.hpp"
#include "results.hpp"

namespace conform::nfs4 {

/// The limits of one of a session's channels. Its sizes are those of whole RPC messages.
struct channel {
    std::uint32_t max_request_bytes = 0;
    std::uint32_t max_response_bytes = 0;
    std::uint32_t max_cached_bytes = 0;
    std::uint32_t max_operations = 0;
};

/// What CREATE_SESSION asks for, or has granted (RFC 5661, section 18.36). Each channel has one slot.
struct session_terms {
    static constexpr std::uint32_t with_backchannel = 2;

    std::uint32_t flags = 0;
    channel fore{2 * service::max_bytes, 2 * service::max_bytes, 4096, 16};
    channel back{4096 - plain_header_bytes, 4096 - plain_header_bytes, 0, 2};
};

/// The program of our callbacks, from the transient range (RFC 5531, section 8.3).
inline constexpr std::uint32_t callback_program = 0x40000000;

/// An NFSv4 client that makes one call at a time. Its functions throw `mismatch`.
///
/// To the server, each is its owner after a restart (RFC 5661, section 8.4.1). So whatever state a check has left, and
/// whatever became of its last call, the next starts afresh.
class client {
public:
    enum class caching : std::uint8_t { no, yes };

    /// In NFSv4.1 it makes a session. `link` must outlive its use.
    client(probe& link, identity caller, const session_terms& asked = {});

    /// Goes on with another connection.
    void move_to(probe& link) noexcept { link_ = &link; }
    /// Makes the connection the session's backchannel too. False if the server will not.
    [[nodiscard]] bool bind_backchannel();
    /// Says that it has no state to reclaim, without which a session may open nothing.
    void finish_reclaiming();
    /// Ends the session and the client ID, which must hold no state.
    void leave();

    /// In NFSv4.0 the first use registers the client.
    [[nodiscard]] const words& id();
    /// These two are for NFSv4.1.
    [[nodiscard]] const words& session_id() const noexcept { return session_id_; }
    [[nodiscard]] const session_terms& granted() const noexcept { return granted_; }

    /// The next call, for the caller to send. In NFSv4.1 a SEQUENCE comes first, and the check is skipped if the
    /// session has no room for that many operations.
    [[nodiscard]] compound make(operations all, caching cache = caching::no);
    /// The size that such a call would have.
    [[nodiscard]] std::size_t bytes_of(const operations& all) const;
    /// Sends a call inline, and again for as long as the server asks it to wait and the timeout allows.
    results run(const operations& all);
    /// The same for one operation on one file, whose result is the next to be taken.
    results run_on(const blob& handle, const operation& one);
    /// Returns the filehandle of that name.
    blob find(const blob& folder, std::string_view name);

private:
    void create_session(const session_terms& asked);
    /// For an operation that needs no SEQUENCE. It must succeed, and its body is the next to be taken.
    results run_alone(const operation& one);
    results ask_patiently(const std::function<compound()>& next_call);
    answer receive_reply();

    probe* link_;
    identity caller_;
    words id_;
    words session_id_;
    session_terms granted_;
    std::uint32_t sequence_id_ = 0;
    bool takes_callbacks_ = false;
};

}  // namespace conform::nfs4
