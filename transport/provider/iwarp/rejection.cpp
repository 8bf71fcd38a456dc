#include "transport/provider/iwarp/rejection.hpp"

#include "xdr/src/exceptions.hpp"

namespace rpcrdma::detail::iwarp {
namespace {

constexpr std::size_t max_waiting = 16;
constexpr std::chrono::seconds wait_limit{1};

}  // namespace

void reject(const tcp_socket& client, const startup_frame& request) noexcept {
    // Without memory for the Reply, closing says as much.
    ignoring_exceptions([&] {
        const startup_frame reply{.rejected = true, .revision = request.revision, .enhanced = request.enhanced};
        static_cast<void>(client.write(encode_startup_frame(reply, side::responder)));
    });
}

void reject_unread(const tcp_socket& client) noexcept {
    // The whole Request is read, because closing a socket with unread input resets the connection.
    std::array<std::byte, fixed_startup_bytes + max_private_bytes> start{};
    const auto got = client.read(start);
    reject(client, got && *got >= fixed_startup_bytes ? parse_revision(start) : startup_frame{.revision = 1});
}

void rejection_queue::add(tcp_socket client) noexcept {
    if (waiting_.size() == max_waiting) { waiting_.pop_front(); }
    // Whatever is not spliced in is rejected at once.
    ignoring_exceptions([&] {
        std::list<waiting> added;
        waiting& next = added.emplace_back(std::move(client));
        const auto end_wait = [this, place = added.begin()] { waiting_.erase(place); };
        next.client.wait_for_bytes(fixed_startup_bytes);
        next.limit = loop_.make_timer(end_wait);
        next.limit->set(loop_.now() + wait_limit);
        next.arrival = loop_.make_watch(next.client.descriptor(), [end_wait](readiness) { end_wait(); });
        next.arrival->wait(readiness::readable);
        waiting_.splice(waiting_.end(), added);
    });
}

}  // namespace rpcrdma::detail::iwarp
