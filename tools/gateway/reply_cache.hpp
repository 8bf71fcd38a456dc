#pragma once

#include "outcome.hpp"

#include <boost/intrusive/list.hpp>

#include <array>
#include <chrono>
#include <map>
#include <mutex>
#include <optional>

namespace gateway {

/// What stays the same when a call is sent again: not the client's port, AUTH_SYS's stamp or the form of the chunks.
struct call_key {
    std::string host;
    std::array<std::uint32_t, 7> call;  ///< XID, program, version, procedure, flavor, UID and GID.
    std::size_t argument_bytes = 0;
    std::size_t argument_hash = 0;

    auto operator<=>(const call_key&) const = default;
};

call_key key_of(const rpcrdma::request& call, const xdr::buffer& arguments);

/// Makes a call that is sent again reach the server once. The server's own cache cannot, since each connection of a
/// client comes to it from another port. The library's cannot either: it chooses by procedure, and NFSv4 has only one.
/// Safe from any thread.
class reply_cache {
public:
    using time_point = std::chrono::steady_clock::time_point;

    struct limits {
        /// When it is full, the host that holds the most loses its oldest replies.
        std::size_t max_bytes = 32 << 20;
        std::size_t max_reply_bytes = 256 << 10;
        /// A client that has restarted may use an XID again.
        std::chrono::seconds lifetime{300};
        /// The retransmissions that may wait for one call that is under way.
        std::size_t max_duplicates = 8;
    };

    struct finding {
        /// A new call goes to the server, and finish() must follow.
        bool is_new = false;
        /// What to answer `call` with, if that is not empty.
        outcome known = {};
        rpcrdma::request call = {};
    };

    explicit reply_cache(const limits& chosen) noexcept : limits_{chosen} {}

    /// Returns the call, unless it is to wait for its first copy. Then one that has waited longest may come back
    /// instead, with an error. Throws std::bad_alloc, and has then changed nothing.
    [[nodiscard]] finding start(const call_key& key, rpcrdma::request&& call, time_point now);
    /// Keeps the outcome if the server ran the call, or SYSTEM_ERR if there is no memory for a copy. Returns the
    /// retransmissions that have waited for it.
    [[nodiscard]] std::vector<rpcrdma::request> finish(const call_key& key, const outcome& ended,
                                                       time_point now) noexcept;

private:
    using hook = boost::intrusive::list_member_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
    struct entry {
        const call_key* key = nullptr;
        std::vector<rpcrdma::request> duplicates;
        /// Empty while the call is under way. The members after it count only from then on.
        std::optional<outcome> ended;
        time_point since;
        std::size_t bytes = 0;
        hook in_all;
        hook in_host;
    };
    /// Kept replies, oldest first.
    template <hook entry::* Hook>
    using queue = boost::intrusive::list<entry, boost::intrusive::member_hook<entry, hook, Hook>,
                                         boost::intrusive::constant_time_size<false>>;
    struct share {
        queue<&entry::in_host> replies;
        std::size_t bytes = 0;
        /// The host's entries, those under way included. The share ends with the last.
        std::size_t entries = 0;
    };

    void add(const call_key& key);
    void keep(entry& finished, const outcome& ended, time_point now) noexcept;
    void forget(entry& known) noexcept;
    void make_room() noexcept;

    limits limits_;
    std::mutex mutex_;
    /// Ordered, so that no choice of XIDs makes a look-up slow.
    std::map<call_key, entry> entries_;
    std::map<std::string, share> shares_;
    queue<&entry::in_all> kept_;
    std::size_t bytes_ = 0;
};

}  // namespace gateway
