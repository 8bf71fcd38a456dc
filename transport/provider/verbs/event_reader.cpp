#include "transport/provider/verbs/event_reader.hpp"

#include "transport/support/guard.hpp"
#include "xdr/src/exceptions.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <mutex>

namespace rpcrdma::detail::verbs {
namespace {

using reader_list = boost::intrusive::list<event_reader>;

/// It guards the list, the serial, and each reader's `waiting_`.
std::mutex readers_mutex;
std::uint64_t last_serial = 0;

/// The list is never destroyed, since a static server may outlive it.
reader_list& readers() noexcept {
    alignas(reader_list) static std::array<std::byte, sizeof(reader_list)> room;
    static auto* const all = new (room.data()) reader_list;
    return *all;
}

/// A child has none of the loops that its parent's readers would wake.
[[gnu::constructor(101)]] void add_fork_hooks() {
    ::pthread_atfork([] { readers_mutex.lock(); }, [] { readers_mutex.unlock(); },
                     [] {
                         readers().clear();
                         readers_mutex.unlock();
                     });
}

device_event copy_of(const ibv_async_event& event) noexcept {
    device_event copy{.type = event.event_type, .serial = ++last_serial};
    switch (event.event_type) {
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR: copy.object = event.element.qp; break;
    case IBV_EVENT_CQ_ERR: copy.object = event.element.cq; break;
    case IBV_EVENT_SRQ_ERR: copy.object = event.element.srq; break;
    case IBV_EVENT_PORT_ACTIVE:
    case IBV_EVENT_PORT_ERR:
    case IBV_EVENT_LID_CHANGE:
    case IBV_EVENT_PKEY_CHANGE:
    case IBV_EVENT_SM_CHANGE:
    case IBV_EVENT_CLIENT_REREGISTER:
    case IBV_EVENT_GID_CHANGE: copy.port = event.element.port_num; break;
    default: break;
    }
    return copy;
}

/// The other types belong to the usual life of a QP, or to features that we do not use.
bool is_news(const device_event& event) noexcept {
    return event.object != nullptr || event.port != 0 || event.type == IBV_EVENT_DEVICE_FATAL;
}

}  // namespace

result<std::unique_ptr<event_reader>> event_reader::create(loop& event_loop, ibv_context& device,
                                                           std::function<void(const device_event&)> on_event) {
    auto made = std::make_unique<event_reader>(device, std::move(on_event));
    event_reader* const reader = made.get();
    reader->descriptor_ = ::fcntl(device.async_fd, F_DUPFD_CLOEXEC, 0);
    if (reader->descriptor_ < 0 || !make_non_blocking(reader->descriptor_)) { return last_error(); }
    reader->wakeup_ = event_loop.make_wakeup([reader] { reader->deliver(); });
    reader->watch_ = event_loop.make_watch(reader->descriptor_, [reader](readiness) { reader->on_readable(); });
    reader->watch_->wait(readiness::readable);
    const std::lock_guard lock{readers_mutex};
    readers().push_back(*reader);
    return made;
}

event_reader::~event_reader() {
    if (const std::lock_guard lock{readers_mutex}; is_linked()) { readers().erase(readers().iterator_to(*this)); }
    watch_.reset();
    if (descriptor_ >= 0) { ::close(descriptor_); }
}

// NOLINTNEXTLINE(bugprone-exception-escape): the copy has the same capacity.
void event_reader::deliver() noexcept {
    std::unique_lock lock{readers_mutex};
    const auto taken = waiting_;
    waiting_.clear();
    lock.unlock();
    for (const device_event& each : taken) { on_event_(each); }
}

// NOLINTNEXTLINE(bugprone-exception-escape): a full reader gets nothing.
void event_reader::read() noexcept {
    for (std::size_t count = 0; count < max_waiting / 2 && !has_failed_; ++count) {
        const std::lock_guard lock{readers_mutex};
        ibv_async_event raw{};
        errno = 0;
        if (::ibv_get_async_event(&device_, &raw) != 0) {
            has_failed_ = errno != EAGAIN && errno != EINTR;  // The descriptor of a removed device stays readable.
            break;
        }
        const device_event event = copy_of(raw);
        ::ibv_ack_async_event(&raw);
        for (event_reader& each : readers()) {
            if (&each.device_ != &device_ || !is_news(event) || each.waiting_.size() == max_waiting) { continue; }
            each.waiting_.push_back(event);
            if (&each != this) { each.wakeup_->signal(); }
        }
    }
    deliver();
}

void event_reader::on_readable() noexcept {
    read();
    if (!has_failed_) {
        ignoring_exceptions([this] { watch_->wait(readiness::readable); });
    }
}

}  // namespace rpcrdma::detail::verbs
