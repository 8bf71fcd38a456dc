/// The functions of libibverbs that make and destroy objects, and that read events.

#include "tests/stand_in/machine.hpp"

#include <net/if.h>

#include <array>
#include <bit>

// These macros choose among the functions that are defined here.
#undef ibv_reg_mr
#undef ibv_reg_mr_iova
#undef ibv_query_port

namespace stand_in {
namespace {

constexpr std::size_t page_bytes = 4096;
constexpr std::size_t block_bytes = 64;
constexpr int max_sges = 6;

constexpr std::size_t rounded(std::size_t bytes, std::size_t unit) { return (bytes + unit - 1) / unit * unit; }

std::nullptr_t refuse(int error_number) {
    errno = error_number;
    return nullptr;
}

/// The kernel would find a page that cannot be written while it pins it.
bool is_writable(void* start) {
    static const std::array<int, 2> ends = [] {
        std::array<int, 2> made{-1, -1};
        return ::pipe2(made.data(), O_CLOEXEC | O_NONBLOCK) == 0 ? made : std::array{-1, -1};
    }();
    char spare = 0;
    if (::write(ends[1], start, 1) != 1) { return false; }
    return ::read(ends[0], start, 1) == 1 || ::read(ends[0], &spare, 1) < 0;
}

/// Returns 0 if the queue is too large. mlx5 leaves room for a bind in every request.
std::size_t send_queue_bytes(const profile& rules, const ibv_qp_cap& cap) {
    constexpr std::size_t bind_bytes = 192;
    const std::size_t data = std::max<std::size_t>(16 * cap.max_send_sge, rounded(4 + cap.max_inline_data, 16));
    const std::size_t request = rounded((rules.max_send_blocks > 0 ? bind_bytes : 32) + data, block_bytes);
    const std::size_t bytes = std::bit_ceil(request * cap.max_send_wr);
    return rules.max_send_blocks > 0 && bytes > rules.max_send_blocks * block_bytes ? 0 : bytes;
}

int& users_of(ibv_pd* pd) { return static_cast<protection_domain*>(pd)->users; }

}  // namespace

queue_pair* create_qp(ibv_pd& pd, ibv_qp_init_attr& wanted) {
    ++host().counts.qp_attempts;
    if (host().command(pd.context) != 0) { return nullptr; }
    const profile& rules = card_of(pd.context).rules;
    const ibv_qp_cap& cap = wanted.cap;
    const std::size_t send_bytes = send_queue_bytes(rules, cap);
    if (send_bytes == 0 || cap.max_inline_data > rules.max_inline || cap.max_send_sge > max_sges ||
        std::cmp_greater(std::max(cap.max_send_wr, cap.max_recv_wr), rules.max_queue_depth)) {
        return refuse(EINVAL);
    }
    auto* const made = host().make<queue_pair>(rounded(send_bytes + std::bit_ceil(16 * cap.max_recv_wr), page_bytes));
    if (made == nullptr) { return nullptr; }
    made->context = pd.context;
    made->pd = &pd;
    made->send_cq = wanted.send_cq;
    made->recv_cq = wanted.recv_cq;
    made->srq = wanted.srq;
    made->qp_num = host().next_number();
    made->state = IBV_QPS_INIT;
    made->cap = cap;
    ++users_of(&pd);
    for (ibv_cq* each : {made->send_cq, made->recv_cq}) { ++static_cast<completion_queue*>(each)->users; }
    if (made->srq != nullptr) { ++static_cast<shared_receives*>(made->srq)->users; }
    return made;
}

int destroy_qp(queue_pair& qp) {
    if (qp.peer != nullptr) { std::exchange(qp.peer, nullptr)->peer = nullptr; }
    if (const int error = host().destroying_command(qp.context)) { return error; }
    auto& opened = *static_cast<device_context*>(qp.context);
    host().require(opened.unacknowledged == 0, "a QP was destroyed with an event unacknowledged");
    opened.events.discard([&](const ibv_async_event& each) { return each.element.qp == &qp; });
    for (const auto& [index, each] : host().windows) {
        if (!host().require(each->bound_by != &qp, "a QP was destroyed with a window bound")) { unbind(*each); }
    }
    for (ibv_cq* each : {qp.send_cq, qp.recv_cq}) {
        auto& cq = *static_cast<completion_queue*>(each);
        std::erase_if(cq.entries, [&](const auto& entry) { return entry.of == &qp; });
        --cq.users;
    }
    if (qp.srq != nullptr) { --static_cast<shared_receives*>(qp.srq)->users; }
    --users_of(qp.pd);
    host().destroy(&qp);
    return 0;
}

void unbind(window& bound) {
    if (std::exchange(bound.bound_by, nullptr) != nullptr) { --static_cast<region*>(bound.binding.mr)->windows; }
}

}  // namespace stand_in

using namespace stand_in;

ibv_device** ibv_get_device_list(int* num_devices) {
    auto* const list = new ibv_device* [host().cards.size() + 1] {};
    *num_devices = 0;
    for (card& each : host().cards) {
        if (!each.is_removed) { list[(*num_devices)++] = &each; }
    }
    return list;
}

void ibv_free_device_list(ibv_device** list) { delete[] list; }
const char* ibv_get_device_name(ibv_device* device) { return std::begin(device->name); }
ibv_fork_status ibv_is_fork_initialized() { return IBV_FORK_UNNEEDED; }
ibv_context* ibv_open_device(ibv_device* device) { return host().open(*static_cast<card*>(device)); }

int ibv_close_device(ibv_context* context) {
    ::close(context->cmd_fd);
    host().destroy(context);
    return 0;
}

int ibv_query_device(ibv_context* context, ibv_device_attr* device_attr) {
    ++host().counts.queries;
    const profile& rules = card_of(context).rules;
    *device_attr = {};
    device_attr->vendor_id = rules.vendor;
    device_attr->device_cap_flags = (rules.advertises_windows ? IBV_DEVICE_MEM_WINDOW_TYPE_2B : 0) |
                                    (rules.allocates_windows ? IBV_DEVICE_MEM_WINDOW : 0);
    device_attr->max_qp_wr = device_attr->max_srq_wr = rules.max_queue_depth;
    device_attr->max_cqe = 1 << 20;
    device_attr->max_sge = max_sges;
    device_attr->max_qp_rd_atom = device_attr->max_qp_init_rd_atom = rules.max_reads;
    device_attr->max_srq = rules.has_shared_receives ? 1024 : 0;
    device_attr->phys_port_cnt = 1;
    return host().command(context);
}

int ibv_query_port(ibv_context* context, std::uint8_t /*port_num*/, _compat_ibv_port_attr* port_attr) {
    const card& device = card_of(context);
    auto& port = *reinterpret_cast<ibv_port_attr*>(port_attr);
    port.state = device.is_up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
    port.active_mtu = IBV_MTU_1024;
    port.gid_tbl_len = 2;
    port.link_layer = device.rules.protocol == wire::infiniband ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET;
    return host().command(context);
}

// NOLINTNEXTLINE(bugprone-reserved-identifier): the name is rdma-core's.
int _ibv_query_gid_ex(ibv_context* context, std::uint32_t /*port_num*/, std::uint32_t gid_index, ibv_gid_entry* entry,
                      std::uint32_t /*flags*/, std::size_t /*entry_size*/) {
    const card& device = card_of(context);
    if (gid_index > 0) { return ENODATA; }
    if (device.rules.protocol == wire::roce) {
        const socket_address mapped = socket_address::numeric("::ffff:" + device.address.host(), 0).value();
        std::ranges::copy(reinterpret_cast<const sockaddr_in6*>(mapped.data())->sin6_addr.s6_addr,
                          std::begin(entry->gid.raw));
        entry->gid_type = IBV_GID_TYPE_ROCE_V2;
    }
    return host().command(context);
}

ibv_pd* ibv_alloc_pd(ibv_context* context) {
    if (host().command(context) != 0) { return nullptr; }
    ibv_pd* const made = host().make<protection_domain>();
    made->context = context;
    return made;
}

int ibv_dealloc_pd(ibv_pd* pd) {
    if (const int error = host().destroying_command(pd->context)) { return error; }
    if (!host().require(users_of(pd) == 0, "a PD was freed while in use")) { return EBUSY; }
    host().destroy(pd);
    return 0;
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova, unsigned access) {
    ++host().counts.registrations;
    if (host().command(pd->context) != 0) { return nullptr; }
    const std::size_t into_page = reinterpret_cast<std::uintptr_t>(addr) % page_bytes;
    const bool writes_locally = (access & IBV_ACCESS_LOCAL_WRITE) != 0;
    if (!host().require(length > 0 && iova % page_bytes == into_page &&
                            (writes_locally || (access & IBV_ACCESS_REMOTE_WRITE) == 0),
                        "an MR's length, address or rights were wrong")) {
        return refuse(EINVAL);
    }
    if ((writes_locally || (access & IBV_ACCESS_MW_BIND) != 0) && !is_writable(addr)) { return refuse(EFAULT); }
    auto* const made = host().make<region>(rounded(into_page + length, page_bytes));
    if (made == nullptr) { return nullptr; }
    const std::uint32_t index = host().next_number();
    static_cast<ibv_mr&>(*made) = {pd->context, pd, addr, length, 0, index << 8U, index << 8U};
    made->iova = iova;
    made->access = access;
    host().regions[index] = made;
    ++users_of(pd);
    return made;
}

ibv_mr* ibv_reg_mr_iova(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova, int access) {
    return ibv_reg_mr_iova2(pd, addr, length, iova, static_cast<unsigned>(access));
}

ibv_mr* ibv_reg_mr(ibv_pd* pd, void* addr, std::size_t length, int access) {
    return ibv_reg_mr_iova(pd, addr, length, reinterpret_cast<std::uintptr_t>(addr), access);
}

int ibv_dereg_mr(ibv_mr* mr) {
    if (const int error = host().destroying_command(mr->context)) { return error; }
    if (!host().require(static_cast<region*>(mr)->windows == 0, "an MR was deregistered under a window")) {
        return EBUSY;
    }
    host().regions.erase(mr->lkey >> 8U);
    --users_of(mr->pd);
    host().destroy(mr);
    return 0;
}

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
    if (host().command(context) != 0) { return nullptr; }
    auto* const made = host().make<completion_channel>();
    made->context = context;
    made->fd = made->events.descriptor();
    return made;
}

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
    if (channel->refcnt > 0) { return EBUSY; }
    host().destroy(channel);
    return 0;
}

ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* /*cq_context*/, ibv_comp_channel* channel, int comp_vector) {
    ++host().counts.cq_creations;
    if (host().command(context) != 0) { return nullptr; }
    if (cqe < 1 || comp_vector >= context->num_comp_vectors) { return refuse(EINVAL); }
    ibv_cq* const made = host().make<completion_queue>(rounded(std::bit_ceil(cqe + 1U) * block_bytes, page_bytes));
    if (made == nullptr) { return nullptr; }
    made->context = context;
    made->channel = channel;
    made->cqe = cqe;
    ++channel->refcnt;
    return made;
}

int ibv_destroy_cq(ibv_cq* cq) {
    if (const int error = host().destroying_command(cq->context)) { return error; }
    const auto& queue = *static_cast<completion_queue*>(cq);
    host().require(queue.unacknowledged == 0, "a CQ was destroyed with an event unacknowledged");
    if (!host().require(queue.users == 0, "a CQ was destroyed while in use")) { return EBUSY; }
    static_cast<completion_channel*>(cq->channel)->events.discard([&](const ibv_cq* each) { return each == cq; });
    --cq->channel->refcnt;
    host().destroy(cq);
    return 0;
}

int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** /*cq_context*/) {
    auto& events = static_cast<completion_channel*>(channel)->events;
    const auto next = events.take();
    if (!next) {
        host().require(!events.blocks(), "waited for a completion event");
        errno = EAGAIN;
        return -1;
    }
    --(*next)->unread_events;
    ++(*next)->unacknowledged;
    *cq = *next;
    return 0;
}

void ibv_ack_cq_events(ibv_cq* cq, unsigned nevents) { static_cast<completion_queue*>(cq)->unacknowledged -= nevents; }

ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* srq_init_attr) {
    if (host().command(pd->context) != 0) { return nullptr; }
    if (!card_of(pd->context).rules.has_shared_receives) { return refuse(EOPNOTSUPP); }
    auto* const made = host().make<shared_receives>(rounded(32 * srq_init_attr->attr.max_wr, page_bytes));
    if (made == nullptr) { return nullptr; }
    made->context = pd->context;
    made->pd = pd;
    made->depth = srq_init_attr->attr.max_wr;
    ++users_of(pd);
    return made;
}

int ibv_destroy_srq(ibv_srq* srq) {
    if (const int error = host().destroying_command(srq->context)) { return error; }
    if (!host().require(static_cast<shared_receives*>(srq)->users == 0, "an SRQ was destroyed while in use")) {
        return EBUSY;
    }
    --users_of(srq->pd);
    host().destroy(srq);
    return 0;
}

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
    if (const int error = host().command(qp->context)) { return error; }
    if ((attr_mask & IBV_QP_STATE) == 0) { return 0; }
    if (!host().require(attr->qp_state == IBV_QPS_ERR,
                        "the connection manager's QP was moved to another state than error")) {
        return EINVAL;
    }
    to_error_state(*static_cast<queue_pair*>(qp));
    return 0;
}

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
    auto& opened = *static_cast<device_context*>(context);
    const auto next = opened.events.take();
    if (!next) {
        host().require(!opened.events.blocks(), "waited for an asynchronous event");
        errno = EAGAIN;
        return -1;
    }
    *event = *next;
    ++opened.unacknowledged;
    for (queue_pair* each : host().all<queue_pair>()) {
        if (each == event->element.qp && std::exchange(each->awaits_event, false)) { flush(*each); }
    }
    return 0;
}

void ibv_ack_async_event(ibv_async_event* /*event*/) {
    for (device_context* each : host().all<device_context>()) { each->unacknowledged = 0; }
}
