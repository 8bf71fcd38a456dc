#include "server/src/reply_cache.hpp"

#include "transport/src/mailbox.hpp"

#include <boost/container_hash/hash.hpp>

#include <algorithm>

namespace rpcrdma::detail {
namespace {

/// Enough to tell two calls apart, without reading all of a WRITE.
constexpr std::size_t hashed_bytes = 1024;
/// Each comes from a connection of its own, and all but the last have most likely been given up.
constexpr std::size_t max_duplicates = 8;

/// The start of the arguments as they were before any item was moved to a chunk, which a new connection may change.
class argument_digest {
public:
    explicit argument_digest(const xdr::message& arguments) noexcept {
        std::size_t passed = 0;
        for (const xdr::placed_item& item : arguments.items) {
            add(arguments.stream.span().subspan(passed, item.offset - passed));
            add(item.data.span());
            size_ += xdr::pad_after(item.data.size());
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

/// A copy that pins nothing of a pool's or of the application's.
xdr::buffer copy_of(const xdr::buffer& reply) {
    const xdr::bytes whole = xdr::bytes::allocate(reply.size());
    std::byte* next = whole.data();
    for (const xdr::bytes& piece : reply.pieces()) { next = std::ranges::copy(piece, next).out; }
    xdr::buffer copy{whole};
    for (const xdr::buffer::item& item : reply.items()) { copy.mark_eligible(item.position, item.length); }
    return copy;
}

/// With no reply to give, closing the connection makes the client call again.
void replay(request call, const xdr::buffer* reply) noexcept {
    std::unique_ptr<incoming_call> answered = request_access::take(std::move(call));
    if (reply == nullptr) { answered->dropped = errc::request_dropped; }
    try {
        if (reply != nullptr) { answered->reply.put_encoded(*reply); }
    } catch (const std::bad_alloc&) { answered->dropped = errc::out_of_memory; }
    mailbox::send_home(std::move(answered));
}

}  // namespace

class reply_cache::recorder final : public reply_observer {
public:
    recorder(std::shared_ptr<reply_cache> cache, key id) noexcept : cache_{std::move(cache)}, id_{std::move(id)} {}

    void on_answered(incoming_call& call) noexcept override {
        stored_reply reply;
        try {
            if (!call.dropped) { reply = std::make_shared<const xdr::buffer>(copy_of(call.reply.finish())); }
        } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it is forgotten, as if it were too old.
        }
        cache_->finish(id_, reply);
    }

private:
    std::shared_ptr<reply_cache> cache_;
    key id_;
};

std::size_t reply_cache::key_hash::operator()(const key& of) const noexcept {
    std::size_t hash = of.argument_hash;
    boost::hash_combine(hash, of.host);
    boost::hash_combine(hash, of.call);
    return hash;
}

void reply_cache::serve(request call, const request_handler& handler) {
    incoming_call& arrived = request_access::peek(call);
    const time_point now = arrived.home->now();
    const key id = key_of(call);
    auto observer = std::make_unique<recorder>(shared_from_this(), id);
    entry_list place{nullptr};  // Made first, so that nothing fails once the entry is in.

    std::unique_lock lock{mutex_};
    trim(now - options_.lifetime);
    const auto [found, is_new] = entries_.try_emplace(id, entry{.arrived = now, .place = place.begin()});
    entry& known = found->second;
    if (is_new) {
        place.front() = &*found;
        running_.splice(running_.end(), place);
        lock.unlock();
        arrived.observer = std::move(observer);
        return handler(std::move(call));
    }

    const stored_reply reply = known.reply;
    if (!reply) {
        known.duplicates.push_back(std::move(call));
        if (known.duplicates.size() <= max_duplicates) { return; }
        call = std::move(known.duplicates.front());
        known.duplicates.erase(known.duplicates.begin());
    }
    lock.unlock();
    replay(std::move(call), reply.get());
}

reply_cache::key reply_cache::key_of(const request& call) {
    const argument_digest digest{call.arguments()};
    return {call.connection().remote.host,
            {call.xid(), call.program(), call.version(), call.procedure(),
             static_cast<std::uint32_t>(call.credential().flavor)},
            digest.size(),
            digest.hash()};
}

void reply_cache::finish(const key& id, const stored_reply& reply) noexcept {
    std::unique_lock lock{mutex_};
    const auto found = entries_.find(id);
    entry& known = found->second;
    std::vector<request> duplicates = std::move(known.duplicates);
    if (!reply || reply->size() > options_.max_bytes) {
        running_.erase(known.place);
        entries_.erase(found);
    } else {
        known.reply = reply;
        stored_bytes_ += reply->size();
        finished_.splice(finished_.end(), running_, known.place);
        trim(time_point::min());
    }
    lock.unlock();
    for (request& each : duplicates) { replay(std::move(each), reply.get()); }
}

/// A call that is running is never forgotten.
void reply_cache::trim(time_point oldest_kept) noexcept {
    while (!finished_.empty()) {
        const auto& [id, oldest] = *finished_.front();
        if (finished_.size() <= options_.max_replies && stored_bytes_ <= options_.max_bytes &&
            oldest.arrived >= oldest_kept) {
            return;
        }
        stored_bytes_ -= oldest.reply->size();
        entries_.erase(entries_.find(id));
        finished_.pop_front();
    }
}

}  // namespace rpcrdma::detail
