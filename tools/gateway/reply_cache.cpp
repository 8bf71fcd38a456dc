#include "reply_cache.hpp"

#include <algorithm>

namespace gateway {
namespace {

using rpcrdma::errc;
using rpcrdma::request;

/// Enough for all the arguments of NFS but the data of a WRITE, which is too much to read for this.
constexpr std::size_t hashed_bytes = 2048;
/// What an entry costs beside its reply.
constexpr std::size_t entry_bytes = 400;
/// Finding the largest share looks at every host, so it is done once for this many replies.
constexpr int replies_per_eviction = 16;

/// Two users of one host may have RPC clients of their own, whose XIDs then have nothing to do with each other.
rpcrdma::auth_sys user_of(const rpcrdma::opaque_auth& credential) {
    auto identity = rpcrdma::decode_auth_sys(credential);
    return identity ? std::move(*identity) : rpcrdma::auth_sys{};
}

/// The cache keeps copies, because a reply's bytes hold on to a whole buffer of their connection's.
outcome copy_of(const outcome& ended) noexcept {
    try {
        outcome copy = ended;
        copy.results = xdr::bytes::copy_of(ended.results.span());
        copy.header.verifier.body = xdr::bytes::copy_of(ended.header.verifier.body.span());
        return copy;
    } catch (const std::bad_alloc&) { return {.error = errc::system_error}; }
}

}  // namespace

call_key key_of(const request& call, const xdr::buffer& arguments) {
    xdr::buffer start = arguments;
    start.truncate(std::min(arguments.size(), hashed_bytes), 0);
    const rpcrdma::auth_sys user = user_of(call.credential());
    return {call.connection().remote.host,
            {call.xid(), call.program(), call.version(), call.procedure(),
             static_cast<std::uint32_t>(call.credential().flavor), user.uid, user.gid},
            arguments.size(),
            std::hash<std::string_view>{}(start.flatten().text())};
}

reply_cache::finding reply_cache::start(const call_key& key, request&& call, time_point now) {
    const std::lock_guard lock{mutex_};
    while (!kept_.empty() && now - kept_.front().since >= limits_.lifetime) { forget(kept_.front()); }

    const auto found = entries_.find(key);
    if (found == entries_.end()) {
        add(key);
        return {.is_new = true, .call = std::move(call)};
    }
    entry& known = found->second;
    if (known.ended) { return {.known = *known.ended, .call = std::move(call)}; }

    known.duplicates.push_back(std::move(call));
    if (known.duplicates.size() <= limits_.max_duplicates) { return {}; }
    request oldest = std::move(known.duplicates.front());
    known.duplicates.erase(known.duplicates.begin());
    return {.known = {.error = errc::backlog_full}, .call = std::move(oldest)};
}

std::vector<request> reply_cache::finish(const call_key& key, const outcome& ended, time_point now) noexcept {
    const std::lock_guard lock{mutex_};
    entry& finished = entries_.find(key)->second;
    std::vector<request> duplicates = std::move(finished.duplicates);
    const bool has_run = !ended.error || ended.error == errc::system_error;
    if (has_run && ended.results.size() <= limits_.max_reply_bytes) {
        keep(finished, ended, now);
        make_room();
    } else {
        forget(finished);
    }
    return duplicates;
}

/// Allocates all that keep() will need but the reply's copy, so that a call that has run is never forgotten.
void reply_cache::add(const call_key& key) {
    const auto added = entries_.try_emplace(key).first;
    added->second.key = &added->first;
    try {
        ++shares_[key.host].entries;
    } catch (const std::bad_alloc&) {
        entries_.erase(added);
        throw;
    }
}

void reply_cache::keep(entry& finished, const outcome& ended, time_point now) noexcept {
    const outcome& copy = finished.ended.emplace(copy_of(ended));
    share& host = shares_.find(finished.key->host)->second;
    finished.bytes = entry_bytes + copy.results.size() + copy.header.verifier.body.size();
    finished.since = now;
    kept_.push_back(finished);
    host.replies.push_back(finished);
    host.bytes += finished.bytes;
    bytes_ += finished.bytes;
}

void reply_cache::forget(entry& known) noexcept {
    const auto host = shares_.find(known.key->host);
    host->second.bytes -= known.bytes;
    --host->second.entries;
    bytes_ -= known.bytes;
    entries_.erase(entries_.find(*known.key));
    if (host->second.entries == 0) { shares_.erase(host); }
}

void reply_cache::make_room() noexcept {
    while (bytes_ > limits_.max_bytes) {
        share& largest =
            std::ranges::max_element(shares_, {}, [](const auto& each) { return each.second.bytes; })->second;
        // This loop leaves one reply, because `largest` may end with its last.
        for (int count = 1; count < replies_per_eviction && &largest.replies.front() != &largest.replies.back();
             ++count) {
            forget(largest.replies.front());
        }
        if (bytes_ > limits_.max_bytes) { forget(largest.replies.front()); }
    }
}

}  // namespace gateway
