#pragma once
/// The interface between the transport and whatever moves its bytes, shaped like verbs. All code above it is the same
/// on every provider. A queue pair (QP) lives on one loop and goes through these steps:
///
///     provider::connect() or connect_request::adopt()
///       -> on_resolved()       the device is known, and to a server also the client's private data
///     create_queues(), register_local(), post_receives(), establish()
///       -> on_established()
///     post(), post_receives(), poll(), arm() -> on_ready(), register_remote(), deregister()
///       -> on_failed()         at any step, at most once
///     close()                  at any step
///
/// The QPs of one loop and device form a poll group, which the provider keeps for itself: they share CQs, descriptors
/// and scratch memory, but each is polled and armed as if it were alone.
///
/// The caller keeps the time limit on connecting. Any function that is not noexcept may throw std::bad_alloc, after
/// which the caller closes the QP.
///
/// To add a provider:
///  1. Implement `provider`, `listener`, `connect_request` and `queue_pair`, which includes `registrar`. Start by
///     reading iwarp/provider.cpp and iwarp/connection.cpp. The simulated device in tests/sim/ implements the same
///     classes, and checks that the caller keeps its side of this contract.
///  2. Give it a value in `enum class transport` (<rpcrdma/address.hpp>), and a URL scheme in to_string() and
///     parse_transport() (net/address.cpp).
///  3. Make it in make_providers() (providers.cpp), return it from providers::of() (providers.hpp), and list its
///     sources in transport/CMakeLists.txt. What `rdma://` tries is decided in first_provider(),
///     client/src/route_list.cpp and server_core::listen_at().
///  4. Add it to tests/transport/whole_calls_setups.cpp, whose suite runs the same calls on every provider.
///  5. Look at the rest of `git grep transport::iwarp`: how many connections may poll, and the programs' choices.

#include "rpcrdma/src/registrar.hpp"
#include "transport/loop/loop.hpp"
#include "transport/net/socket_address.hpp"

#include <rpcrdma/error.hpp>
#include <rpcrdma/options.hpp>

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace rpcrdma::detail {

/// What a device can do. It is known from on_resolved() on.
struct capabilities {
    std::string device;
    std::uint32_t max_queue_depth = 0;
    std::uint32_t max_completions = 0;
    /// Local memory must lie in an arena and have an lkey from register_local(). Otherwise any memory will do, with
    /// any lkey.
    bool needs_lkeys = true;
    /// The peer can write to any arena that is registered as a Read sink, so that arena must hold nothing but what the
    /// peer has sent. That data may be sent on from there.
    bool exposes_read_sinks = false;
    /// How rkeys become valid and invalid.
    registration_strategy registration = {};
    /// `send_with_invalidate` may be posted.
    bool sends_invalidation = false;
    /// queue_pair::has_undelivered() and end_output() work. Otherwise only a Read shows that earlier work has arrived.
    bool tracks_delivery = false;
    /// The provider fails a connection by itself, within connection_options::stall_timeout, if the peer's host has
    /// died.
    bool finds_dead_peer = false;
    /// A Send or Write completes only once the peer's device has acknowledged it, as on InfiniBand and RoCE.
    bool completes_at_peer = true;
};

/// The sizes that create_queues() is asked for, or that it has granted.
struct queue_sizes {
    std::uint32_t send_depth = 0;
    std::uint32_t receive_depth = 0;
    std::uint32_t completion_depth = 0;
    /// The most scatter/gather elements (SGEs) in one Send or Write. The device may grant fewer, but at least 1.
    std::uint32_t gather_depth = 0;
    /// Asking for too much may fail. The grant may be more or less than was asked.
    std::uint32_t inline_bytes = 0;
    /// Asks for Receives from the poll group's shared receive queue (SRQ), which has this many of `receive_bytes` each.
    /// If that is granted, the provider posts them and the caller posts none. Otherwise the grant is 0.
    std::uint32_t shared_receives = 0;
    std::uint32_t receive_bytes = 0;
};

/// What the two sides agreed. It is known from on_established() on.
struct connection_parameters {
    socket_address local;
    socket_address remote;
    /// The Reads that we may have outstanding. It can be 0.
    std::uint32_t read_depth = 0;
    bool crc = false;
    /// A Write may have a work_request::pipe.
    bool writes_from_pipes = false;
};

enum class local_use : std::uint8_t {
    message,    ///< A Receive buffer, or the source of a Send or Write.
    read_sink,  ///< Where a Read lands.
};

struct sge {
    std::byte* data = nullptr;
    std::uint32_t length = 0;
    std::uint32_t lkey = 0;
};

inline constexpr std::uint32_t max_gather_depth = 4;
/// The key for a Read or Write of no bytes. Nobody checks it, but some iWARP cards refuse STag 0 even there.
inline constexpr std::uint32_t unchecked_key = 1;

enum class opcode : std::uint8_t { send, send_with_invalidate, write, read, bind, invalidate };

struct work_request {
    /// Counts up by one for each request on a QP.
    std::uint64_t wr_id = 0;
    opcode operation = opcode::send;
    /// An unsignaled request keeps its place in the send queue until a later completion has been polled.
    bool signaled = false;
    /// Only a Send within the granted inline size may set this. Its memory still has valid lkeys, and stays untouched.
    bool inline_data = false;
    /// A Read has exactly one SGE, and `bind` and `invalidate` have none. No SGE is empty, except that of a Read of no
    /// bytes. A Write of no bytes has none. The keys of those two are not checked.
    std::uint8_t sge_count = 0;
    /// The peer's rkey, to write, read or invalidate.
    std::uint32_t rkey = 0;
    /// The remote_mr::index of our own memory window (MW), for `bind` and `invalidate`.
    std::uint32_t index = 0;
    /// For a Write with one SGE: if this is not -1, the data is not in that memory but is next in this pipe.
    int pipe = -1;
    std::uint64_t remote_offset = 0;
    std::array<sge, max_gather_depth> sges{};

    [[nodiscard]] std::span<const sge> local() const noexcept { return {sges.data(), sge_count}; }
};

struct receive_request {
    std::uint32_t id = 0;
    sge buffer;
};

struct completion {
    enum class queue : std::uint8_t { send, receive };

    queue from = queue::send;
    /// On the send queue this is a wr_id: that request and all before it are done, Reads included. A provider may
    /// report more wr_ids than were signaled. On the receive queue it is the id of the buffer, which need not be the
    /// one that was posted first.
    std::uint64_t id = 0;
    /// The length of the received message.
    std::uint32_t length = 0;
    /// The rkey of ours that the message invalidated.
    std::optional<std::uint32_t> invalidated;

    void set_received(std::uint32_t buffer, std::uint32_t bytes) noexcept {
        from = queue::receive;
        id = buffer;
        length = bytes;
        invalidated.reset();
    }
};

/// One reliable connection. It is used from its loop only.
class queue_pair : public registrar {
public:
    /// No callback runs inside a function of the QP, nor after close(). A callback may call any function, close()
    /// included, but does not destroy the QP.
    class observer {
    public:
        virtual void on_resolved() = 0;
        virtual void on_established() = 0;
        /// Answers arm().
        virtual void on_ready() = 0;
        /// The connection is lost, or could not be made. All that arrived whole before that can still be polled,
        /// from inside this call. The call comes whether the caller has armed or keeps polling.
        virtual void on_failed(std::error_code cause) = 0;

    protected:
        ~observer() = default;
    };

    /// Closes the connection.
    virtual ~queue_pair() = default;

    [[nodiscard]] virtual const capabilities& caps() const noexcept = 0;
    [[nodiscard]] virtual const connection_parameters& parameters() const noexcept = 0;
    /// Returns the peer's private data, which may be padded or empty. A server knows it from on_resolved() on, and a
    /// client from on_established().
    [[nodiscard]] virtual std::span<const std::byte> peer_private_data() const noexcept = 0;

    /// Creates the QP, with room for it in a completion queue (CQ). After a failure it may be tried again with other
    /// sizes.
    [[nodiscard]] virtual result<queue_sizes> create_queues(const queue_sizes& wanted) = 0;
    /// Connects or accepts, with at most 56 bytes of private data.
    [[nodiscard]] virtual std::error_code establish(std::span<const std::byte> private_data) = 0;

    /// Returns the lkey of the arena that `memory` lies in, and registers that arena on first use. The lkey is valid
    /// while the arena lives and the QP is open.
    [[nodiscard]] virtual result<std::uint32_t> register_local(const xdr::bytes& memory, local_use use) = 0;

    /// The caller stays within the granted depths and parameters().read_depth, signals every Read, and posts nothing
    /// to the send queue before on_established(). After an error it closes the QP. Once the connection has failed,
    /// work is either refused or dropped.
    [[nodiscard]] virtual std::error_code post(std::span<const work_request> chain) = 0;
    [[nodiscard]] virtual std::error_code post_receives(std::span<const receive_request> batch) = 0;

    /// Fills the front of `out` with successes, and never blocks. A failure is reported through on_failed() alone.
    /// The caller polls only after on_established(), and deals with one batch before it asks for the next.
    [[nodiscard]] virtual std::size_t poll(std::span<completion> out) = 0;
    /// Returns a message that has landed in a shared Receive. It lasts until the next poll(), arm() or close().
    [[nodiscard]] virtual std::span<const std::byte> shared_message(const completion& /*done*/) const noexcept {
        return {};
    }
    /// Asks for one on_ready() as soon as poll() has something to return or to do, even if that is so already.
    virtual void arm() = 0;
    /// Withdraws arm(): the caller is going to keep polling.
    virtual void disarm() noexcept = 0;

    /// Returns whether the peer's host may lack something that was posted. After close() the answer no longer changes.
    [[nodiscard]] virtual bool has_undelivered() const noexcept { return false; }
    /// Asks the peer to close. What is posted afterwards is dropped.
    virtual void end_output() noexcept {}

    /// Only a provider that moves the bytes itself knows how many it has moved, and whether the peer has stopped in the
    /// middle of a message.
    [[nodiscard]] virtual std::uint64_t bytes_moved() const noexcept { return 0; }
    [[nodiscard]] virtual bool is_inside_message() const noexcept { return false; }
    /// Lets an idle connection's memory go. Returns whether that includes all posted Receives, which the caller then
    /// replaces before it polls again. A device cannot give those back.
    [[nodiscard]] virtual bool rest() noexcept { return false; }

    /// Ends the connection without waiting. When it returns, neither device nor peer touches our memory again,
    /// whatever was posted or registered. It may be called twice. A server that never established rejects the client.
    virtual void close() noexcept = 0;
};

/// A client's pending request to connect. It belongs to no loop, and may move to another thread. Destroying it rejects
/// the client.
class connect_request {
public:
    virtual ~connect_request() = default;
    [[nodiscard]] virtual socket_address remote() const = 0;
    /// Makes the server's QP. It is called once, on the thread of `event_loop`. Failures come through `events`.
    [[nodiscard]] virtual std::unique_ptr<queue_pair> adopt(loop& event_loop, queue_pair::observer& events) = 0;
};

/// Destroying it stops listening, and leaves its connect requests and connections alone.
class listener {
public:
    virtual ~listener() = default;
    [[nodiscard]] virtual socket_address bound() const = 0;
    /// Starts taking connections, on the thread of `event_loop`. Neither callback destroys the listener.
    /// `on_trouble` is for the log: the listener carries on if it can, without spinning.
    virtual void start(loop& event_loop, std::function<void(std::unique_ptr<connect_request>)> on_connect_request,
                       std::function<void(std::error_code)> on_trouble) = 0;
};

/// Where a client connects to, and from.
struct rail {
    socket_address server;
    /// If it is empty, the route chooses. Its port is 0.
    socket_address source = {};
};

/// A client or server makes each provider once, from its connection_options. It is safe to use from any thread. Its
/// listeners, connect requests and QPs may outlive it.
class provider {
public:
    virtual ~provider() = default;
    /// Starts connecting, on the thread of `event_loop`. Failures come through `events`: errc::no_device or
    /// errc::no_device_for_address if this provider cannot reach the address at all.
    [[nodiscard]] virtual std::unique_ptr<queue_pair> connect(loop& event_loop, const rail& ends,
                                                              queue_pair::observer& events) = 0;
    /// Binds at once. The IPv6 wildcard takes IPv4 too. Fails as connect() does if no device has the address.
    [[nodiscard]] virtual result<std::unique_ptr<listener>> listen(const socket_address& local) = 0;
    /// Listens on a duplicate of a TCP socket that listens already, if the provider runs on such sockets.
    [[nodiscard]] virtual result<std::unique_ptr<listener>> listen_on(int /*descriptor*/) {
        return errc::not_a_listener;
    }
    /// Returns how many bytes of arenas are registered.
    [[nodiscard]] virtual std::size_t pinned_bytes() const noexcept { return 0; }
    /// See counters::device_events.
    [[nodiscard]] virtual std::uint64_t device_events() const noexcept { return 0; }
};

/// No provider touches a device or a socket until it is used. The verbs provider is null in a build without `verbs`.
std::unique_ptr<provider> make_verbs_provider(const connection_options& options);
std::unique_ptr<provider> make_iwarp_provider(const connection_options& options);

}  // namespace rpcrdma::detail
