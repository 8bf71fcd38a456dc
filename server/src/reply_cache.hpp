#pragma once

#include "transport/src/channel.hpp"
#include "transport/src/loop.hpp"

#include <rpcrdma/server_options.hpp>

#include <list>
#include <mutex>
#include <unordered_map>

namespace rpcrdma::detail {

/// Makes a call that is sent again run only once, on whichever connection it comes. It stores the whole RPC reply,
/// which the channel then lays out for the new call's chunks. Owned by shared pointer, and safe from any thread.
class reply_cache : public std::enable_shared_from_this<reply_cache> {
public:
    explicit reply_cache(const reply_cache_options& options) noexcept : options_{options} {}

    /// Runs `handler`, unless the call has run or is running.
    void serve(request call, const request_handler& handler);

private:
    /// It has no port, because a client that reconnects gets another. Nor has it the credential, which may be renewed.
    struct key {
        std::string host;
        std::array<std::uint32_t, 5> call;  ///< XID, program, version, procedure and flavor.
        std::size_t argument_bytes;
        std::size_t argument_hash;

        bool operator==(const key&) const = default;
    };
    struct key_hash {
        std::size_t operator()(const key& of) const noexcept;
    };
    using stored_reply = std::shared_ptr<const xdr::buffer>;
    struct entry;
    using entry_list = std::list<std::pair<const key, entry>*>;
    struct entry {
        time_point arrived;
        entry_list::iterator place;
        /// Null while the call runs.
        stored_reply reply = {};
        std::vector<request> duplicates = {};
    };
    class recorder;

    [[nodiscard]] static key key_of(const request& call);
    void finish(const key& id, const stored_reply& reply) noexcept;
    void trim(time_point oldest_kept) noexcept;

    reply_cache_options options_;
    std::mutex mutex_;
    std::unordered_map<key, entry, key_hash> entries_;
    entry_list running_;
    entry_list finished_;  // Oldest first.
    std::size_t stored_bytes_ = 0;
};

}  // namespace rpcrdma::detail
