#include "server/src/reply_cache.hpp"

#include "transport/rpc/mailbox.hpp"
#include "transport/support/guard.hpp"

#include <boost/container_hash/hash.hpp>

#include <algorithm>

namespace rpcrdma::detail {
namespace {

/// This is enough to tell two calls apart, without reading all of a WRITE.
constexpr std::size_t hashed_bytes = 1024;
/// Each duplicate comes from a connection of its own, and all but the last have most likely been given up.
constexpr std::size_t max_duplicates = 8;

/// The start of the arguments as they were before any item was moved to a chunk, which a new connection may change.
class argument_digest {
public:
    explicit argument_digest(const xdr::message& arguments) noexcept {
        std::size_t passed = 0;
        for (const xdr::placed_item& item : arguments.items) {
            add(arguments.stream.span().subspan(passed, item.offset - passed));
            for (const xdr::bytes& piece : item.pieces()) { add(piece.span()); }
            size_ += xdr::pad_after(item.size());
            passed = item.offset;
        }
        add(arguments.stream.span().subspan(passed));
    }

    [[nodiscard]] std::size_t size() const noexcept { return size_; }
    [[nodiscard]] std::size_t hash() const noexcept {
        return std::hash<std::string_view>{}(
            {reinterpret_cast<const char*>(start_.data()), std::min(size_, hashed_bytes)});
    }

private:
    void add(std::span<const std::byte> part) noexcept {
        if (size_ < hashed_bytes) {
            std::ranges::copy(part.first(std::min(part.size(), hashed_bytes - size_)), &start_[size_]);
        }
        size_ += part.size();
    }

    std::array<std::byte, hashed_bytes> start_{};
    std::size_t size_ = 0;
};

/// Two users of one host may have RPC clients of their own, whose XIDs then have nothing to do with each other.
std::array<std::uint32_t, 2> user_of(const opaque_auth& credential) {
    if (credential.flavor != auth_flavor::sys) { return {}; }
    const auto identity = decode_auth_sys(credential);
    return identity ? std::array{identity->uid, identity->gid} : std::array<std::uint32_t, 2>{};
}

/// Whether the reply says that the call did not run, as after credentials that the client may yet renew.
bool is_refusal(const xdr::buffer& reply, std::uint32_t xid) {
    xdr::message whole{.stream = reply.pieces().front()};
    reply_header header{.xid = xid};
    return !may_have_run(take_reply_header(whole, header));
}

/// Answers the duplicate of a call that has run. Without its reply, SYSTEM_ERR says as much as is known.
void replay(request call, const xdr::buffer* reply) noexcept {
    std::unique_ptr<incoming_call> answered = request_access::take(std::move(call));
    try {
        if (reply != nullptr) {
            answered->reply.put_encoded(*reply);
        } else {
            answered->encode_system_error(answered->header.xid);
        }
    } catch (...) { answered->dropped = caught_error(); }
    mailbox::return_call(std::move(answered));
}

/// Closes the call's connection, which makes the client retransmit.
void drop_call(request call) noexcept {
    std::unique_ptr<incoming_call> unanswered = request_access::take(std::move(call));
    unanswered->dropped = errc::request_dropped;
    mailbox::return_call(std::move(unanswered));
}

}  // namespace

class reply_cache::recorder final : public reply_observer {
public:
    explicit recorder(std::shared_ptr<reply_cache> cache) noexcept : cache_{std::move(cache)} {}

    void watch(entry& running) noexcept { running_ = &running; }

    [[nodiscard]] bool is_awaited() const noexcept override { return cache_->is_awaited(*running_); }

    void on_answered(incoming_call& call) noexcept override {
        // A call that is dropped for want of memory, and not by its handler's choice, has run.
        const bool is_dropped = call.dropped == errc::request_dropped;
        bool has_run = !is_dropped;
        stored_reply reply;
        try {
            if (!call.dropped) {
                reply = std::make_shared<const xdr::buffer>(call.reply.finish().clone());
                has_run = !is_refusal(*reply, call.header.xid);
            }
        } catch (...) {  // NOLINT(bugprone-empty-catch): the entry still says that it has run.
        }
        for (request& each : cache_->finish(*running_, reply, has_run)) {
            if (is_dropped) {
                drop_call(std::move(each));
            } else {
                replay(std::move(each), reply.get());
            }
        }
    }

private:
    std::shared_ptr<reply_cache> cache_;
    entry* running_ = nullptr;
};

std::size_t reply_cache::key_hash::operator()(const key& of) const noexcept {
    std::size_t hash = of.argument_hash;
    boost::hash_combine(hash, of.host);
    boost::hash_combine(hash, of.call);
    boost::hash_combine(hash, of.user);
    return hash;
}

void reply_cache::serve(request call, const request_handler& handler) {
    incoming_call& arrived = request_access::peek(call);
    const time_point now = mailbox::of(arrived).now();
    key id = key_of(call);
    // This is allocated first, so that nothing can fail once the entry exists.
    auto observer = std::make_unique<recorder>(shared_from_this());

    std::unique_lock lock{mutex_};
    while (!finished_.empty() && finished_.front().arrived < now - options_.lifetime) { erase(finished_.front()); }

    const auto found = entries_.find(id);
    if (found == entries_.end()) {
        entry* const started = start(std::move(id), now);
        lock.unlock();
        if (started == nullptr) {
            drop_call(std::move(call));
            return;
        }
        observer->watch(*started);
        arrived.observer = std::move(observer);
        handler(std::move(call));
        return;
    }

    entry& known = found->second;
    if (!known.is_running()) {
        const stored_reply reply = known.reply;
        lock.unlock();
        replay(std::move(call), reply.get());
        return;
    }

    known.duplicates.push_back(std::move(call));
    if (known.duplicates.size() <= max_duplicates) { return; }
    request oldest = std::move(known.duplicates.front());
    known.duplicates.erase(known.duplicates.begin());
    lock.unlock();
    drop_call(std::move(oldest));
}

void reply_cache::report(snapshot& seen) {
    const std::lock_guard lock{mutex_};
    seen.memory.cached_replies = stored_bytes_;
    for (const auto& [name, each] : hosts_) { seen.hosts.push_back({.host = name, .held_bytes = each.bytes}); }
}

reply_cache::key reply_cache::key_of(const request& call) {
    const argument_digest digest{call.arguments()};
    return {call.connection().remote.host,
            {call.xid(), call.program(), call.version(), call.procedure(),
             static_cast<std::uint32_t>(call.credential().flavor)},
            user_of(call.credential()),
            call.principal() != nullptr ? call.principal()->name : std::string{},
            call.security(),
            digest.size(),
            digest.hash()};
}

bool reply_cache::is_awaited(const entry& running) noexcept {
    const std::lock_guard lock{mutex_};
    return std::ranges::any_of(
        running.duplicates, [](const request& each) { return !mailbox::of(request_access::peek(each)).is_closed(); });
}

std::vector<request> reply_cache::finish(entry& running, const stored_reply& reply, bool has_run) noexcept {
    const std::lock_guard lock{mutex_};
    std::vector<request> duplicates = std::move(running.duplicates);
    --running.from->running;
    if (has_run) {
        store(running, reply);
    } else {
        erase(running);
    }
    return duplicates;
}

/// Returns null if the host has too many calls running.
reply_cache::entry* reply_cache::start(key id, time_point now) {
    const auto known = hosts_.find(id.host);
    const std::size_t running = entries_.size() - finished_.size();
    if (running + (known != hosts_.end() ? known->second.running : 0) >= max_running_) { return nullptr; }

    const auto added = entries_.try_emplace(std::move(id)).first;
    entry& started = added->second;
    try {
        started.from = &hosts_[added->first.host];
    } catch (...) {
        entries_.erase(added);
        throw;
    }
    started.id = &added->first;
    started.arrived = now;
    ++started.from->running;
    return &started;
}

void reply_cache::store(entry& running, const stored_reply& reply) noexcept {
    host& from = *running.from;
    if (reply && reply->size() <= options_.max_bytes) { running.reply = reply; }
    unrank(from);
    finished_.push_back(running);
    from.finished.push_back(running);
    from.bytes += running.bytes();
    stored_bytes_ += running.bytes();
    rank(from);

    while (stored_bytes_ > options_.max_bytes) {
        entry& oldest = by_bytes_.begin()->finished.front();
        if (&oldest == &running) {
            drop_reply(oldest);  // It is too large for its host's share, but must still not run twice.
        } else {
            erase(oldest);
        }
    }
    const std::size_t max_replies = options_.max_bytes > 0 ? options_.max_replies : 0;
    while (finished_.size() > max_replies) { erase(by_replies_.begin()->finished.front()); }
}

void reply_cache::erase(entry& known) noexcept {
    host& from = *known.from;
    if (!known.is_running()) {
        unrank(from);
        finished_.erase(finished_.iterator_to(known));
        from.finished.erase(from.finished.iterator_to(known));
        from.bytes -= known.bytes();
        stored_bytes_ -= known.bytes();
        rank(from);
    }
    if (from.running == 0 && from.finished.empty()) { hosts_.erase(known.id->host); }
    entries_.erase(entries_.find(*known.id));
}

void reply_cache::drop_reply(entry& finished) noexcept {
    unrank(*finished.from);
    finished.from->bytes -= finished.bytes();
    stored_bytes_ -= finished.bytes();
    finished.reply.reset();
    rank(*finished.from);
}

void reply_cache::unrank(host& changing) noexcept {
    if (changing.finished.empty()) { return; }
    by_replies_.erase(by_replies_.iterator_to(changing));
    by_bytes_.erase(by_bytes_.iterator_to(changing));
}

void reply_cache::rank(host& changed) noexcept {
    if (changed.finished.empty()) { return; }
    by_replies_.insert(changed);
    by_bytes_.insert(changed);
}

}  // namespace rpcrdma::detail
