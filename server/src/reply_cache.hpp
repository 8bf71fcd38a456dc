#pragma once

#include "transport/loop/loop.hpp"
#include "transport/rpc/channel.hpp"

#include <rpcrdma/server_options.hpp>

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>

#include <mutex>
#include <unordered_map>

namespace rpcrdma::detail {

/// The duplicate request cache (DRC): makes a retransmitted call run only once, on whichever connection it comes. It
/// stores the whole RPC reply, which the channel then lays out for the new call's chunks. It is owned by shared
/// pointer, and is safe to use from any thread.
///
/// A host may use all that is free. Room is made at the cost of the host that holds most, so each keeps an equal share.
class reply_cache : public std::enable_shared_from_this<reply_cache> {
public:
    /// Calls that are running are never evicted, so they have a limit of their own. A host may start another while it
    /// has fewer than are left of `max_running`; otherwise it loses the connection.
    explicit reply_cache(const reply_cache_options& options, std::size_t max_running = std::size_t{1} << 20U) noexcept
        : options_{options}, max_running_{max_running} {}

    /// Runs `handler`, unless the call has run or is running.
    void serve(request call, const request_handler& handler);
    /// Sets its gauge in `seen`, and lists every host that has a reply here.
    void report(snapshot& seen);

private:
    /// Identifies a call. It omits the port, because a client that reconnects gets another, and most of the
    /// credential, which may be renewed.
    struct key {
        std::string host;
        std::array<std::uint32_t, 5> call;  ///< XID, program, version, procedure and flavor.
        std::array<std::uint32_t, 2> user;  ///< The uid and gid of AUTH_SYS.
        std::string principal;
        security level;
        std::size_t argument_bytes;
        std::size_t argument_hash;

        bool operator==(const key&) const = default;
    };
    struct key_hash {
        std::size_t operator()(const key& of) const noexcept;
    };
    using stored_reply = std::shared_ptr<const xdr::buffer>;
    using list_hook = boost::intrusive::list_member_hook<>;
    using set_hook = boost::intrusive::set_member_hook<>;
    struct host;

    struct entry {
        [[nodiscard]] bool is_running() const noexcept { return !in_all.is_linked(); }
        [[nodiscard]] std::size_t bytes() const noexcept { return reply ? reply->size() : 0; }

        const key* id = nullptr;
        host* from = nullptr;
        time_point arrived;
        /// This is null while the call runs, and if its reply could not be kept.
        stored_reply reply;
        std::vector<request> duplicates;
        list_hook in_all;
        list_hook in_host;
    };
    /// A list of finished calls, oldest first.
    template <list_hook entry::* Hook>
    using entry_list = boost::intrusive::list<entry, boost::intrusive::member_hook<entry, list_hook, Hook>>;

    struct host {
        entry_list<&entry::in_host> finished;
        std::size_t running = 0;
        std::size_t bytes = 0;
        set_hook by_replies;
        set_hook by_bytes;
    };
    struct more_replies {
        bool operator()(const host& left, const host& right) const noexcept {
            return left.finished.size() > right.finished.size();
        }
    };
    struct more_bytes {
        bool operator()(const host& left, const host& right) const noexcept { return left.bytes > right.bytes; }
    };
    /// Ranks the hosts that have finished calls. Among equals, the host that has had that rank longest comes first.
    template <set_hook host::* Hook, class Order>
    using ranking = boost::intrusive::multiset<host, boost::intrusive::member_hook<host, set_hook, Hook>,
                                               boost::intrusive::compare<Order>>;
    class recorder;

    [[nodiscard]] static key key_of(const request& call);
    [[nodiscard]] bool is_awaited(const entry& running) noexcept;
    /// Returns the duplicates that wait.
    [[nodiscard]] std::vector<request> finish(entry& running, const stored_reply& reply, bool has_run) noexcept;

    // The caller of these holds the lock.
    [[nodiscard]] entry* start(key id, time_point now);
    void store(entry& running, const stored_reply& reply) noexcept;
    void erase(entry& known) noexcept;
    void drop_reply(entry& finished) noexcept;
    void unrank(host& changing) noexcept;
    void rank(host& changed) noexcept;

    reply_cache_options options_;
    std::size_t max_running_;
    std::mutex mutex_;
    std::unordered_map<key, entry, key_hash> entries_;
    std::unordered_map<std::string, host> hosts_;  // Only hosts that have an entry are here.
    entry_list<&entry::in_all> finished_;
    ranking<&host::by_replies, more_replies> by_replies_;
    ranking<&host::by_bytes, more_bytes> by_bytes_;
    std::size_t stored_bytes_ = 0;
};

}  // namespace rpcrdma::detail
