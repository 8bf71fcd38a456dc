#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

namespace rpcrdma {

enum class log_level { debug, info, warning, error };

/// Takes one line of printable ASCII, with no newline, which lasts only for the call. It is called on the thread of the
/// connection concerned. An exception from it costs that line.
using log_sink = std::function<void(log_level, std::string_view)>;

/// How a `verbs` client registers a call's memory for the server.
enum class registration {
    automatic,  ///< Memory windows where the device's work correctly.
    per_call,   ///< A memory region (MR) for each segment.
    windows,    ///< Type 2 memory windows (MWs), which the server can invalidate with its reply.
    /// Copies every chunk through a pool that stays open to the server, which saves a card without windows two system
    /// calls for each segment. The server can read and rewrite the data of this connection's calls at any time.
    pooled,
};

inline constexpr std::uint32_t min_inline_threshold = 1024;
inline constexpr std::uint32_t max_inline_threshold = 256 * 1024;
inline constexpr std::uint32_t max_credits = 16384;
inline constexpr std::uint32_t max_read_depth = 128;
/// It is all that InfiniBand's three bits hold.
inline constexpr std::uint32_t max_retries = 7;

/// How connections use the network and the card. All but `traffic_class` and `read_depth` are for `verbs` alone.
struct fabric_options {
    /// IP's Type of Service or Traffic Class byte, which is four times the DSCP. It chooses a RoCE fabric's lossless
    /// class. Without it, the system's default holds.
    std::optional<std::uint8_t> traffic_class = {};
    /// On InfiniBand and RoCE, the wait for an acknowledgement before a packet is sent again. It is rounded up to
    /// 4.096 microseconds times a power of two, and is at most an hour. Zero leaves the kernel's 0.5 to 2 seconds.
    std::chrono::microseconds ack_timeout{0};
    /// How often a packet is sent again for lack of an acknowledgement. The client's count holds for both sides.
    std::uint32_t retries = max_retries;
    /// How often the peer sends again when we have no Receive ready. Here `max_retries` means for ever.
    std::uint32_t rnr_retries = max_retries;
    /// The most RDMA Reads in flight on a connection, up to `max_read_depth`. Zero takes what suits both devices.
    std::uint32_t read_depth = 0;
    /// Lets the card reorder its writes to our memory on the PCIe bus. Nothing is read before its completion.
    bool relaxed_ordering = true;
    /// Puts the pools' blocks of 128 KiB or more on transparent huge pages, a few MiB at a time.
    bool huge_pages = false;
    /// Reads the device's asynchronous events, for the log and the statistics. Turn it off if the program reads those
    /// of librdmacm's contexts itself.
    bool device_events = true;
};

/// What clients and servers have in common. Every connection starts from these.
struct connection_options {
    /// The calls in flight that a client asks for, or the most that a server grants. It is from 1 to `max_credits`, and
    /// lowered to fit the device.
    std::uint32_t credits = 128;
    /// The largest Send that we make and the largest that we take, before the peer lowers them (RFC 8797).
    /// Each is from 1 KiB to 256 KiB, rounded down to whole KiB. The default holds a READ or WRITE of 4 KiB.
    std::uint32_t inline_send_bytes = 5120;
    std::uint32_t inline_receive_bytes = 5120;
    /// Sends up to this size travel inside the work request, if the device grants as much.
    std::uint32_t max_inline_data = 256;
    /// The largest call, and the largest reply that a client prepares for, chunks included. It is at most 1 GiB.
    std::uint32_t max_message_bytes = 16 << 20;
    /// The most memory in each of the library's pools: those of each connection, and one for a client or for each
    /// executor of a server.
    std::size_t max_pool_bytes = std::size_t{1} << 30;
    /// The most that a client or server keeps registered for arenas and pools. Beyond it, calls wait or fail.
    std::size_t max_pinned_bytes = std::size_t{1} << 30;
    /// Lets the server invalidate a call's rkey with its reply, where both devices can (RFC 8797, section 4.1).
    bool remote_invalidation = true;
    registration strategy = registration::automatic;
    /// `iwarp` asks for the MPA CRC. It is also used whenever the peer asks.
    bool crc = false;
    /// How long a connection keeps polling after its last event before it sleeps. Zero never polls.
    std::chrono::microseconds busy_poll{0};
    /// The time for one attempt to connect, or for an accepted connection's handshake.
    std::chrono::milliseconds connect_timeout{10'000};
    /// The library logs nowhere else.
    log_sink log = {};
    /// The credits for callbacks, from the server to the client (RFC 8167). They are lowered to a quarter of `credits`,
    /// or to 1.
    std::uint32_t reverse_credits = 16;
    /// A peer that takes nothing that we send, answers no Read, stops inside a message or whose host has died loses its
    /// connection after between one and two times this. An idle peer that lives keeps it.
    std::chrono::milliseconds stall_timeout{60'000};
    /// How many Receives are posted at once, up to `credits`. Zero means a quarter of them.
    std::uint32_t receive_batch = 0;
    fabric_options fabric = {};
    /// With windows, a client copies a chunk of up to this size through its pool if the chunk's memory is in no arena.
    /// A larger one is registered for its call, which takes two system calls.
    std::uint32_t copy_threshold = 64 * 1024;
};

}  // namespace rpcrdma
