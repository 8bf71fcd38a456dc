#pragma once
/// The objects behind rdma-core's handles. Each starts with the structure that its user sees.

#include "tests/stand_in/profile.hpp"
#include "transport/net/socket_address.hpp"

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <optional>
#include <span>

namespace stand_in {

using rpcrdma::detail::socket_address;

/// Events, with a descriptor that is readable while there are any.
template <class Event>
class event_queue {
public:
    event_queue() = default;
    event_queue(const event_queue&) = delete;
    event_queue& operator=(const event_queue&) = delete;
    ~event_queue() { ::close(descriptor_); }

    [[nodiscard]] int descriptor() const noexcept { return descriptor_; }
    [[nodiscard]] bool blocks() const noexcept { return (::fcntl(descriptor_, F_GETFL) & O_NONBLOCK) == 0; }

    void push(Event event) {
        events_.push_back(std::move(event));
        ::eventfd_write(descriptor_, 1);
    }
    /// Takes out the first event that `wanted` accepts.
    std::optional<Event> take(auto wanted) {
        const auto found = std::ranges::find_if(events_, wanted);
        if (found == events_.end()) { return std::nullopt; }
        std::optional<Event> taken = std::move(*found);
        events_.erase(found);
        eventfd_t one = 0;
        ::eventfd_read(descriptor_, &one);
        return taken;
    }
    std::optional<Event> take() {
        return take([](const Event&) { return true; });
    }
    void discard(auto unwanted) {
        while (take(unwanted)) {}
    }

private:
    int descriptor_ = ::eventfd(0, EFD_SEMAPHORE | EFD_CLOEXEC);
    std::deque<Event> events_;
};

struct device_context;

struct card : ibv_device {
    profile rules;
    socket_address address;
    bool is_removed = false;
    bool is_up = true;
    /// The one that librdmacm has opened.
    device_context* shared = nullptr;
};

struct device_context : ibv_context {
    card* on = nullptr;
    event_queue<ibv_async_event> events;
    int unacknowledged = 0;
};

inline card& card_of(ibv_context* opened) { return *static_cast<device_context*>(opened)->on; }

struct protection_domain : ibv_pd {
    int users = 0;
};

struct region : ibv_mr {
    std::uint64_t iova = 0;
    unsigned access = 0;
    int windows = 0;
};

struct queue_pair;

struct window : ibv_mw {
    /// The key that the device has. `rkey` is the user's copy.
    std::uint32_t key = 0;
    const queue_pair* bound_by = nullptr;
    ibv_mw_bind_info binding{};
};

struct completion_queue;

struct completion_channel : ibv_comp_channel {
    event_queue<completion_queue*> events;
};

struct completion_queue : ibv_cq {
    struct entry {
        ibv_wc seen;
        queue_pair* of;
        /// Polling it frees that many places of the send queue, counted from the QP's first request.
        std::uint64_t frees_below;
    };

    std::deque<entry> entries;
    int users = 0;
    bool is_armed = false;
    bool was_ever_armed = false;
    bool arms_at_poll = false;
    unsigned unread_events = 0;
    unsigned unacknowledged = 0;
};

struct receive_work {
    std::uint64_t id = 0;
    ibv_sge buffer{};
};

struct shared_receives : ibv_srq {
    std::deque<receive_work> posted;
    std::uint32_t depth = 0;
    int users = 0;
};

struct queue_pair : ibv_qp {
    struct send_work {
        ibv_send_wr request{};
        std::vector<ibv_sge> sges;
        std::vector<std::byte> inline_data;
        /// For a bind, the window's key as the library found it.
        std::uint32_t old_key = 0;
        std::uint64_t number = 0;
    };

    ibv_qp_cap cap{};
    std::deque<send_work> sends;
    std::deque<receive_work> receives;
    std::uint64_t posted = 0;
    std::uint64_t freed = 0;
    queue_pair* peer = nullptr;
    /// The Reads that it makes, and that it serves.
    std::uint32_t outbound_reads = 0;
    std::uint32_t inbound_reads = 0;
    bool retries_when_not_ready = false;
    bool awaits_event = false;
};

struct cm_id;

struct cm_message : rdma_cm_event {
    std::vector<std::byte> data;
};

struct cm_channel : rdma_event_channel {
    event_queue<cm_message> events;
    int users = 0;
};

struct cm_id : rdma_cm_id {
    enum class stage : std::uint8_t {
        idle,
        bound,
        resolved,
        routed,
        listening,
        requesting,
        requested,
        accepted,
        connected,
        over
    };

    stage now = stage::idle;
    card* on = nullptr;
    cm_id* peer = nullptr;
    bool owns_port = false;
    int unacknowledged = 0;
    /// What rdma_connect() was given.
    rdma_conn_param asked{};
    std::optional<std::uint8_t> traffic_class;
    std::optional<std::uint8_t> ack_timeout;
};

}  // namespace stand_in
