#pragma once
/// The ledger: every byte that a server holds for its clients, by connection, host and use. account.hpp has the handles
/// through which connections book and claim memory, and share_rule.hpp decides who may have more.
///
/// Owns: the sums, and the claims that wait. It owns no memory, and one ledger serves every transport and loop.
/// Invariant: after each change, no waiting claim could be granted. So a release wakes the next, and nobody polls.
/// Ends: with the last account, which lasts as long as any call that it has charged.

#include "transport/ledger/share_rule.hpp"
#include "transport/loop/loop.hpp"

#include <rpcrdma/statistics.hpp>

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>

namespace rpcrdma::detail {

class account;
class claim;

enum class memory_use : std::uint8_t {
    receives,     ///< Receives, and on TCP the small calls that would lie in them.
    read_chunks,  ///< These two last from before a call's data is taken in until the call is answered.
    records,
    reserved,  ///< See request::reserve().
    replies,   ///< Those that have not left.
};

/// Each connection has this much for Receives without asking. `max_connections` limits the sum.
inline constexpr std::size_t base_receive_bytes = 64 * 1024;
/// A server with no more connections than this grants each its whole window.
inline constexpr std::size_t few_connections = 32;

struct ledger_limits {
    /// A quarter is for Receives, and the rest for calls and replies.
    std::size_t held_bytes;
    std::size_t fetched_bytes;
    /// Nothing more is reserved on a connection that has this much in reservations and replies.
    std::size_t unsent_bytes;
};

/// It is owned by shared pointer, and is safe to use from any thread.
class ledger {
public:
    explicit ledger(const ledger_limits& limits) noexcept;

    /// Signals `alarm` whenever a host starts to starve, until unwatch().
    void watch(wakeup& alarm);
    void unwatch(wakeup& alarm) noexcept;
    /// Returns the serial number of the first claim that cannot have even what is assured, if there is one.
    [[nodiscard]] std::optional<std::uint64_t> starving() const noexcept;

    /// Sets the gauges of `seen`, and lists every host that holds something.
    void report(snapshot& seen) const;

private:
    friend class account;
    friend class claim;

    /// What a connection, a host or the server holds.
    struct balance {
        [[nodiscard]] std::size_t& operator[](memory_use use) noexcept { return bytes[static_cast<std::size_t>(use)]; }
        [[nodiscard]] std::size_t operator[](memory_use use) const noexcept {
            return bytes[static_cast<std::size_t>(use)];
        }
        [[nodiscard]] std::size_t unsent() const noexcept;
        /// Returns all that is held for calls and replies.
        [[nodiscard]] std::size_t working() const noexcept;

        std::array<std::size_t, static_cast<std::size_t>(memory_use::replies) + 1> bytes{};
        /// The part of the Receives that is beyond each connection's base.
        std::size_t extra_receives = 0;
        /// The part of working() that comes back only after a waiting claim has been granted.
        std::size_t parked = 0;
    };

    using unlinking_hook = boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

    /// The ledger's part of a claim.
    struct waiter : unlinking_hook {
        enum class stage : std::uint8_t { idle, queued, capped, short_of_memory, granted };

        account* owner = nullptr;
        wakeup* on_turn = nullptr;
        stage now = stage::idle;
        memory_use use = memory_use::records;
        std::size_t size = 0;
        std::size_t parked = 0;
        /// The index of its queue in its host.
        std::size_t rank = 0;
        std::uint64_t serial = 0;
    };

    using queue = boost::intrusive::list<waiter, boost::intrusive::constant_time_size<false>>;

    struct host : unlinking_hook {
        [[nodiscard]] bool has_waiters() const noexcept;

        balance held;
        std::size_t accounts = 0;
        /// The first of each is tried in this order: claims that go on with what was begun, those of connections that
        /// hold next to nothing, and the rest.
        std::array<queue, 3> waiting;
    };
    using host_table = std::map<std::string, host>;

    /// The worst verdicts so far in one pass over the claims, by limit.
    struct verdicts {
        verdict working = verdict::granted;
        verdict fetched = verdict::granted;
    };

    // The caller of these holds the lock.
    void change(account& of, memory_use use, std::size_t before, std::size_t after) noexcept;
    void park(waiter& holder, std::size_t bytes) noexcept;
    [[nodiscard]] bool has_room(const account& of, memory_use use, std::size_t more) const noexcept;
    [[nodiscard]] bool is_capped(const waiter& asking) const noexcept;
    [[nodiscard]] verdicts judge(const waiter& asking, const verdicts& ahead) const noexcept;
    [[nodiscard]] bool grant_at_once(waiter& asking) noexcept;
    void grant(waiter& asking) noexcept;
    void enqueue(waiter& asking) noexcept;
    void on_release(account& by) noexcept;
    void serve_waiters() noexcept;
    [[nodiscard]] bool serve_one(host& next, verdicts& ahead, std::optional<std::uint64_t>& starved) noexcept;

    share_rule working_rule_;
    share_rule fetched_rule_;
    std::size_t receive_limit_;
    std::size_t unsent_limit_;
    std::atomic<std::size_t> accounts_ = 0;

    mutable std::mutex mutex_;
    balance held_;
    host_table hosts_;
    /// The hosts that have claims waiting, in the order of their turns.
    boost::intrusive::list<host, boost::intrusive::constant_time_size<false>> turns_;
    /// Claims that were granted, but found that the system or the device had no memory.
    queue short_of_memory_;
    std::uint64_t claims_made_ = 0;
    std::optional<std::uint64_t> starving_;
    std::vector<wakeup*> alarms_;
};

}  // namespace rpcrdma::detail
