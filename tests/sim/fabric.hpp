#pragma once
/// A strict RDMA device in memory.
///
/// Work takes effect in order, one latency after it was posted (a Read: one round trip). Only then does the device
/// touch memory, except that an inline Send is copied when it is posted. Work that has not taken effect when either
/// end closes is lost. No lkey or rkey is used twice, and each is valid on one connection only.

#include "tests/sim/device_error.hpp"
#include "tests/sim/device_profile.hpp"

#include <vector>

namespace rpcrdma::sim {

class network;

enum class role : std::uint8_t { client, server };

/// Requests count when they are accepted, and invalidations when they take effect.
struct device_counts {
    std::size_t post_calls = 0;
    std::array<std::size_t, static_cast<std::size_t>(detail::opcode::invalidate) + 1> requests_by_opcode{};
    /// These two count Sends of both kinds.
    std::size_t signaled_sends = 0;
    std::size_t inline_sends = 0;
    std::size_t receive_post_calls = 0;
    std::size_t receives_posted = 0;
    std::size_t exposures_made = 0;
    /// The remote MRs that are registered and not yet deregistered.
    std::size_t valid_rkeys = 0;
    std::size_t valid_rkey_bytes = 0;
    /// Both count for the side that owns the rkey.
    std::size_t remote_invalidations = 0;
    std::size_t local_invalidations = 0;
    /// The QPs that are connected or adopted, and not yet closed.
    std::size_t open_queue_pairs = 0;

    [[nodiscard]] std::size_t requests(detail::opcode operation) const noexcept {
        return requests_by_opcode[static_cast<std::size_t>(operation)];
    }
};

/// A Send, Write or Read whose bytes are about to land.
struct transfer {
    /// The side that posted it.
    role sender;
    detail::opcode operation;
    /// The bytes are valid during the call.
    std::span<const std::byte> bytes;
    /// The rkey that it writes, reads or invalidates. It is empty for a plain Send.
    std::optional<std::uint32_t> key;
    std::uint64_t remote_offset;
};

/// The functions of a queue pair that can be made to fail.
enum class step : std::uint8_t {
    register_remote,
    deregister,
    register_local,
    post,
    post_receives,
    create_queues,
    establish
};

/// A failing post() or post_receives() first accepts half of what it was given, rounded down. A failing
/// deregister() leaves the memory open to the peer.
struct fault {
    step at = step::post;
    /// Which call fails, counted from 1 and from inject() on.
    std::size_t nth = 1;
    /// All later calls fail too.
    bool persistent = false;
    /// If set, the other side's calls neither count nor fail.
    std::optional<role> side{};
    std::error_code error = device_errc::injected;
};

/// What becomes of a request to connect.
enum class connects : std::uint8_t { delivered, refused, ignored };

/// The devices of one test and the links between them. It is used from one thread. What it makes may outlive it.
class fabric {
public:
    /// `event_loop` must outlive the fabric and all that it makes.
    explicit fabric(detail::loop& event_loop);
    fabric(const fabric&) = delete;
    fabric& operator=(const fabric&) = delete;
    ~fabric();

    /// Listeners are found by their port alone. Listening on port 0 picks a free one.
    [[nodiscard]] std::unique_ptr<detail::provider> make_provider(device_profile profile = {});

    /// Returns a sentence for each breach of the provider's contract by its caller. A breach also fails the connection.
    [[nodiscard]] const std::vector<std::string>& violations() const noexcept;
    /// Returns a sentence for each wrong that one end did to the other. Each fails the connection at both ends.
    [[nodiscard]] const std::vector<std::string>& peer_faults() const noexcept;
    [[nodiscard]] const device_counts& counts() const noexcept;
    [[nodiscard]] const device_counts& counts(role side) const noexcept;
    /// `watcher` may inject faults, cut and freeze, but calls no queue pair. A cut loses the transfer that it sees.
    void tap(std::function<void(const transfer&)> watcher);

    void inject(const fault& planned);
    void clear_faults() noexcept;
    /// Returns how many calls have been made to fail.
    [[nodiscard]] std::size_t faults_fired() const noexcept;
    /// Fails both ends of every connection, made or half made, with device_errc::link_cut.
    void cut();
    /// Until thaw(), no work takes effect or completes, and no event of connecting or closing arrives.
    void freeze() noexcept;
    void thaw();
    /// Freezes only the connections that this host has made. One that is never resumed has vanished.
    void pause(const std::string& host);
    void resume(const std::string& host);
    void set_connects(connects fate) noexcept;

private:
    std::shared_ptr<network> network_;
};

}  // namespace rpcrdma::sim
