#include "transport/loop/poll_set.hpp"

#include "transport/support/guard.hpp"

#include <boost/core/noncopyable.hpp>

#include <unistd.h>

#include <system_error>
#include <utility>

namespace rpcrdma::detail {
namespace {

constexpr std::uint32_t bit_of(readiness state) noexcept { return state == readiness::readable ? EPOLLIN : EPOLLOUT; }

}  // namespace

/// A wait that has ended stays in the kernel's set, because its owner nearly always asks for it again. It is taken out
/// only if it comes up while nobody wants it.
class poll_set::member final : public watch, boost::noncopyable {
public:
    member(poll_set& set, int descriptor, std::function<void(readiness)> on_ready)
        : set_{set},
          descriptor_{descriptor},
          on_ready_{std::make_shared<const std::function<void(readiness)>>(std::move(on_ready))} {}
    ~member() override { cancel(); }

    void wait(readiness state) override {
        const std::uint32_t more = wanted_ | bit_of(state);
        // A valid descriptor is refused only when the kernel is short of memory or of watches.
        if ((more & ~listed_) != 0 && !list(more)) { throw_shortage(errno); }
        wanted_ = more;
    }
    void cancel() noexcept override {
        wanted_ = 0;
        if (listed_ != 0) { list(0); }
        for (epoll_event& each : set_.due_) {
            if (each.data.ptr == this) { each.data.ptr = nullptr; }
        }
    }

    /// Calls back for one state. If both are due, the next epoll_wait() reports the other.
    void on_event(std::uint32_t seen) {
        if ((seen & (EPOLLERR | EPOLLHUP)) != 0) { seen |= listed_; }
        if ((seen & listed_ & ~wanted_) != 0) { list(wanted_); }
        const std::uint32_t due = seen & wanted_;
        if (due == 0) { return; }
        const bool reads = due == EPOLLIN || (due != EPOLLOUT && last_ == readiness::writable);
        last_ = reads ? readiness::readable : readiness::writable;
        wanted_ &= ~bit_of(last_);
        const auto callback = on_ready_;  // It may destroy this watch.
        (*callback)(last_);
    }

private:
    bool list(std::uint32_t events) noexcept {
        epoll_event asked{.events = events, .data = {.ptr = this}};
        const int add_or_modify = listed_ == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
        const int change = events == 0 ? EPOLL_CTL_DEL : add_or_modify;
        if (::epoll_ctl(set_.descriptor_, change, descriptor_, &asked) != 0 && events != 0) { return false; }
        listed_ = events;
        return true;
    }

    poll_set& set_;
    int descriptor_;
    std::shared_ptr<const std::function<void(readiness)>> on_ready_;
    std::uint32_t wanted_ = 0;
    std::uint32_t listed_ = 0;
    readiness last_ = readiness::writable;
};

poll_set::poll_set() : descriptor_{::epoll_create1(EPOLL_CLOEXEC)} {
    if (descriptor_ < 0) { throw std::system_error{errno, std::system_category(), "cannot set up the loop"}; }
}

poll_set::~poll_set() { disown(); }

void poll_set::disown() noexcept {
    if (descriptor_ >= 0) { ::close(std::exchange(descriptor_, -1)); }
}

std::unique_ptr<watch> poll_set::make_watch(int descriptor, std::function<void(readiness)> on_ready) {
    return std::make_unique<member>(*this, descriptor, std::move(on_ready));
}

void poll_set::run(int timeout_ms) {
    const int count = ::epoll_wait(descriptor_, batch_.data(), static_cast<int>(batch_.size()), timeout_ms);
    if (count < 0 && errno != EINTR) { throw std::system_error{errno, std::system_category(), "cannot wait"}; }
    due_ = std::span{batch_}.first(static_cast<std::size_t>(std::max(count, 0)));
    while (!due_.empty()) {
        const epoll_event next = due_.front();
        due_ = due_.subspan(1);
        if (next.data.ptr != nullptr) { static_cast<member*>(next.data.ptr)->on_event(next.events); }
    }
}

}  // namespace rpcrdma::detail
