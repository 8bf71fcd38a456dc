/// The floor for many connections: one small message in flight on each, and one epoll set at each end.

#include "plain_socket.hpp"
#include "sampler.hpp"

#include <sys/epoll.h>

#include <array>
#include <deque>
#include <span>

namespace bench {
namespace {

class echo_set {
public:
    explicit echo_set(const workload& load) : timeout_ms_{load.polls ? 0 : -1} { check(poller_ >= 0, "epoll"); }
    echo_set(const echo_set&) = delete;
    echo_set& operator=(const echo_set&) = delete;
    ~echo_set() { ::close(poller_); }

    void add(int socket) const {
        epoll_event asked{.events = EPOLLIN | EPOLLET, .data = {.fd = socket}};
        check(::epoll_ctl(poller_, EPOLL_CTL_ADD, socket, &asked) == 0, "epoll_ctl");
    }
    void send(int socket) const { check(::send(socket, message_.data(), message_.size(), MSG_NOSIGNAL) > 0, "send"); }
    /// Sends back each message that has come. Returns how many.
    std::uint32_t echo() {
        const int count = ::epoll_wait(poller_, ready_.data(), static_cast<int>(ready_.size()), timeout_ms_);
        check(count >= 0, "epoll_wait");
        for (const epoll_event& each : std::span{ready_}.first(count)) {
            check(::recv(each.data.fd, message_.data(), message_.size(), 0) > 0, "recv");
            send(each.data.fd);
        }
        return count;
    }

private:
    int poller_ = ::epoll_create1(EPOLL_CLOEXEC);
    int timeout_ms_;
    std::array<epoll_event, 128> ready_{};
    std::array<char, 100> message_{};
};

void serve(const workload& load, const setting& where) {
    const plain_socket listening{where.host, 0, false};
    echo_set clients{load};
    for (std::uint32_t count = 0; count < load.clients; ++count) {
        clients.add(::accept(listening.descriptor(), nullptr, nullptr));
    }
    try {
        for (;;) { clients.echo(); }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the clients have gone.
    }
}

sample call(const workload& load, const setting& where, const target& to) {
    std::deque<plain_socket> sockets;
    echo_set server{load};
    while (sockets.size() < load.clients) { server.add(sockets.emplace_back(where.host, to.port).descriptor()); }
    for (const plain_socket& each : sockets) { server.send(each.descriptor()); }
    sampler times{load, where, to};
    while (times.count(server.echo())) {}
    return times.result();
}

}  // namespace

const contender many_sockets{serve, call};

}  // namespace bench
