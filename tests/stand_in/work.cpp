/// What goes through a context's table of functions: posting, polling, arming and windows.

#include "tests/stand_in/machine.hpp"

#include <algorithm>

namespace stand_in {
namespace {

using send_work = queue_pair::send_work;
using memory = std::optional<std::span<std::byte>>;
/// It is empty while the request has to wait.
using outcome = std::optional<ibv_wc_status>;

const profile& rules_of(const queue_pair& qp) { return card_of(qp.context).rules; }

void complete(ibv_cq* to, queue_pair& qp, ibv_wc seen, std::uint64_t frees_below = 0) {
    auto& cq = *static_cast<completion_queue*>(to);
    host().require(std::cmp_less(cq.entries.size(), cq.cqe), "a CQ overran");
    seen.qp_num = qp.qp_num;
    cq.entries.push_back({seen, &qp, frees_below});
    if (!std::exchange(cq.is_armed, false)) { return; }
    ++cq.unread_events;
    static_cast<completion_channel*>(cq.channel)->events.push(&cq);
}

ibv_wc completion_of(std::uint64_t id, ibv_wc_status status) {
    ibv_wc seen{};
    seen.wr_id = id;
    seen.status = status;
    return seen;
}

memory part_of(std::span<std::byte> whole, std::uint64_t base, std::uint64_t address, std::size_t length) {
    if (address < base || address - base > whole.size() || length > whole.size() - (address - base)) {
        return std::nullopt;
    }
    return whole.subspan(address - base, length);
}

memory in_region(const queue_pair& qp, std::uint32_t key, std::uint64_t address, std::size_t length, unsigned access) {
    const auto found = host().regions.find(key >> 8U);
    if (found == host().regions.end()) { return std::nullopt; }
    const region& mr = *found->second;
    if (mr.lkey != key || mr.pd != qp.pd || (mr.access & access) != access) { return std::nullopt; }
    return part_of({static_cast<std::byte*>(mr.addr), mr.length}, mr.iova, address, length);
}

window* bound_window(const queue_pair& qp, std::uint32_t key) {
    const auto found = host().windows.find(key >> 8U);
    return found != host().windows.end() && found->second->key == key && found->second->bound_by == &qp ? found->second
                                                                                                        : nullptr;
}

/// No key is checked for no bytes.
memory for_peer(const queue_pair& qp, const ibv_send_wr& request, std::size_t length, unsigned access) {
    const auto [address, key] = request.wr.rdma;
    if (length == 0) { return std::span<std::byte>{}; }
    const window* const mw = bound_window(qp, key);
    if (mw == nullptr) { return in_region(qp, key, address, length, access); }
    const ibv_mw_bind_info& bound = mw->binding;
    if ((bound.mw_access_flags & access) == 0) { return std::nullopt; }
    const std::span<std::byte> whole = in_region(qp, bound.mr->lkey, bound.addr, bound.length, 0).value();
    return part_of(whole, (bound.mw_access_flags & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : bound.addr, address, length);
}

std::optional<std::vector<std::byte>> gather(const queue_pair& qp, const send_work& work) {
    std::vector<std::byte> data = work.inline_data;
    for (const ibv_sge& each : work.sges) {
        const memory source = in_region(qp, each.lkey, each.addr, each.length, 0);
        if (!host().require(source.has_value(), "data was sent from memory that is not registered")) {
            return std::nullopt;
        }
        data.insert(data.end(), source->begin(), source->end());
    }
    return data;
}

ibv_wc_status refuse_access(queue_pair& responder) {
    host().fail(responder, IBV_EVENT_QP_ACCESS_ERR);
    return IBV_WC_REM_ACCESS_ERR;
}

outcome send(queue_pair& qp, const send_work& work) {
    queue_pair& peer = *qp.peer;
    auto& receives = peer.srq != nullptr ? static_cast<shared_receives*>(peer.srq)->posted : peer.receives;
    if (receives.empty()) {
        host().require(peer.srq != nullptr, "a Send found no Receive");
        return qp.retries_when_not_ready ? outcome{} : IBV_WC_RNR_RETRY_EXC_ERR;
    }
    const auto data = gather(qp, work);
    if (!data) { return IBV_WC_LOC_PROT_ERR; }
    ibv_wc seen = completion_of(receives.front().id, IBV_WC_SUCCESS);
    if (work.request.opcode == IBV_WR_SEND_WITH_INV) {
        window* const mw = bound_window(peer, work.request.invalidate_rkey);
        if (mw == nullptr) { return refuse_access(peer); }
        unbind(*mw);
        seen.wc_flags = IBV_WC_WITH_INV;
        seen.invalidated_rkey = mw->key;
    }
    const ibv_sge buffer = receives.front().buffer;
    const memory sink = in_region(peer, buffer.lkey, buffer.addr, buffer.length, IBV_ACCESS_LOCAL_WRITE);
    if (!host().require(sink && sink->size() >= data->size(), "a Receive was too short, or not registered")) {
        return refuse_access(peer);
    }
    receives.pop_front();
    std::ranges::copy(*data, sink->begin());
    seen.opcode = IBV_WC_RECV;
    seen.byte_len = static_cast<std::uint32_t>(data->size());
    complete(peer.recv_cq, peer, seen);
    return IBV_WC_SUCCESS;
}

outcome write(queue_pair& qp, const send_work& work) {
    const auto data = gather(qp, work);
    if (!data) { return IBV_WC_LOC_PROT_ERR; }
    const memory sink = for_peer(*qp.peer, work.request, data->size(), IBV_ACCESS_REMOTE_WRITE);
    if (!sink) { return refuse_access(*qp.peer); }
    std::ranges::copy(*data, sink->begin());
    return IBV_WC_SUCCESS;
}

/// On iWARP a Read's response is a tagged write to its sink (RFC 5040, section 5.2).
outcome read(queue_pair& qp, const send_work& work) {
    if (!host().require(work.sges.size() <= 1 && qp.outbound_reads > 0 && qp.outbound_reads <= qp.peer->inbound_reads,
                        "a Read had several SGEs, or no depth that its peer serves")) {
        return IBV_WC_REM_INV_REQ_ERR;
    }
    if (work.sges.empty()) { return IBV_WC_SUCCESS; }
    const ibv_sge& local = work.sges.front();
    const unsigned rights =
        IBV_ACCESS_LOCAL_WRITE | (rules_of(qp).protocol == wire::iwarp ? IBV_ACCESS_REMOTE_WRITE : 0);
    const memory sink = in_region(qp, local.lkey, local.addr, local.length, rights);
    if (!host().require(sink.has_value(), "a Read's sink lacked a right")) { return IBV_WC_LOC_PROT_ERR; }
    const memory source = for_peer(*qp.peer, work.request, local.length, IBV_ACCESS_REMOTE_READ);
    if (!source) { return refuse_access(*qp.peer); }
    std::ranges::copy(*source, sink->begin());
    return IBV_WC_SUCCESS;
}

outcome bind(const queue_pair& qp, const send_work& work) {
    const auto& [user_window, key, binding] = work.request.bind_mw;
    auto& mw = *static_cast<window*>(user_window);
    const unsigned rights =
        IBV_ACCESS_MW_BIND | ((binding.mw_access_flags & IBV_ACCESS_REMOTE_WRITE) != 0 ? IBV_ACCESS_LOCAL_WRITE : 0);
    if (!host().require(mw.bound_by == nullptr, "a window was bound again before it was invalidated") ||
        !host().require(work.old_key == mw.key && key >> 8U == mw.key >> 8U, "a bind had the wrong old or new key") ||
        !host().require(in_region(qp, binding.mr->lkey, binding.addr, binding.length, rights).has_value(),
                        "a window's MR did not cover it")) {
        return IBV_WC_MW_BIND_ERR;
    }
    host().require(!rules_of(qp).drops_zero_based_address || (binding.mw_access_flags & IBV_ACCESS_ZERO_BASED) == 0,
                   "a window lost its address");
    mw.key = key;
    mw.bound_by = &qp;
    mw.binding = binding;
    ++static_cast<region*>(binding.mr)->windows;
    return IBV_WC_SUCCESS;
}

outcome invalidate(const queue_pair& qp, const send_work& work) {
    window* const mw = bound_window(qp, work.request.invalidate_rkey);
    if (!host().require(mw != nullptr, "a key that was not bound was invalidated")) { return IBV_WC_MW_BIND_ERR; }
    unbind(*mw);
    return IBV_WC_SUCCESS;
}

outcome execute(queue_pair& qp, const send_work& work) {
    const ibv_wr_opcode operation = work.request.opcode;
    if (operation == IBV_WR_BIND_MW) { return bind(qp, work); }
    if (operation == IBV_WR_LOCAL_INV) { return invalidate(qp, work); }
    // A card goes on trying for longer than any test waits.
    if (qp.peer == nullptr || qp.peer->state != IBV_QPS_RTS || !card_of(qp.context).is_up ||
        !card_of(qp.peer->context).is_up) {
        return std::nullopt;
    }
    if (operation == IBV_WR_RDMA_WRITE) { return write(qp, work); }
    return operation == IBV_WR_RDMA_READ ? read(qp, work) : send(qp, work);
}

bool is_supported(const profile& rules, ibv_wr_opcode operation) {
    switch (operation) {
    case IBV_WR_SEND:
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_READ: return true;
    case IBV_WR_SEND_WITH_INV: return rules.sends_invalidation;
    case IBV_WR_BIND_MW: return rules.allocates_windows;
    case IBV_WR_LOCAL_INV: return rules.invalidates_locally;
    default: return false;
    }
}

int add_send(queue_pair& qp, const ibv_send_wr& request) {
    send_work work{request, {request.sg_list, request.sg_list + request.num_sge}, {}, 0, qp.posted};
    if (!host().require(qp.state >= IBV_QPS_RTS, "work was posted before the QP was ready") ||
        !host().require(is_supported(rules_of(qp), request.opcode), "the library has no such request") ||
        !host().require(work.sges.size() <= qp.cap.max_send_sge &&
                            std::ranges::count(work.sges, 0U, &ibv_sge::length) == 0,
                        "a request had too many SGEs, or an empty one")) {
        return EINVAL;
    }
    if (!host().require(qp.posted - qp.freed < qp.cap.max_send_wr, "a send queue overran")) { return ENOMEM; }
    if ((request.send_flags & IBV_SEND_INLINE) != 0) {
        for (const ibv_sge& each : std::exchange(work.sges, {})) {
            const auto* const start =
                reinterpret_cast<const std::byte*>(each.addr);  // NOLINT(performance-no-int-to-ptr)
            work.inline_data.insert(work.inline_data.end(), start, start + each.length);
        }
        if (!host().require(work.inline_data.size() <= qp.cap.max_inline_data, "too much data was inline")) {
            return ENOMEM;
        }
    }
    if (request.opcode == IBV_WR_BIND_MW) { work.old_key = request.bind_mw.mw->rkey; }
    ++qp.posted;
    qp.sends.push_back(std::move(work));
    return 0;
}

int post_send(ibv_qp* handle, ibv_send_wr* chain, ibv_send_wr** refused) {
    auto& qp = *static_cast<queue_pair*>(handle);
    int error = 0;
    for (; chain != nullptr && error == 0; chain = chain->next) {
        error = add_send(qp, *chain);
        *refused = chain;
    }
    run(qp);
    return rules_of(qp).negates_errors ? -error : error;
}

int add_receives(std::deque<receive_work>& to, std::size_t depth, ibv_recv_wr* chain, ibv_recv_wr** refused) {
    for (; chain != nullptr; chain = chain->next) {
        *refused = chain;
        if (!host().require(to.size() < depth && chain->num_sge == 1, "a receive queue overran")) { return ENOMEM; }
        to.push_back({chain->wr_id, *chain->sg_list});
    }
    return 0;
}

int post_recv(ibv_qp* handle, ibv_recv_wr* chain, ibv_recv_wr** refused) {
    auto& qp = *static_cast<queue_pair*>(handle);
    const int error = add_receives(qp.receives, qp.cap.max_recv_wr, chain, refused);
    run(qp);
    return rules_of(qp).negates_errors ? -error : error;
}

int post_srq_recv(ibv_srq* handle, ibv_recv_wr* chain, ibv_recv_wr** refused) {
    auto& srq = *static_cast<shared_receives*>(handle);
    const int error = add_receives(srq.posted, srq.depth, chain, refused);
    host().hold(host().is_holding);
    return error;
}

int poll_cq(ibv_cq* handle, int most, ibv_wc* out) {
    auto& cq = *static_cast<completion_queue*>(handle);
    int count = 0;
    for (; count < most && !cq.entries.empty(); ++count) {
        const auto [seen, qp, frees_below] = cq.entries.front();
        cq.entries.pop_front();
        out[count] = seen;
        qp->freed = std::max(qp->freed, frees_below);
    }
    if (std::exchange(cq.arms_at_poll, false)) { cq.is_armed = true; }
    return count;
}

int req_notify_cq(ibv_cq* handle, int /*solicited_only*/) {
    auto& cq = *static_cast<completion_queue*>(handle);
    const profile& rules = card_of(cq.context).rules;
    if (rules.arms_after_event && cq.unread_events > 0) { return 0; }
    cq.arms_at_poll = rules.arms_at_poll;
    if (!std::exchange(cq.was_ever_armed, true) || !rules.arms_at_poll) { cq.is_armed = true; }
    return 0;
}

/// libibverbs fills the table with functions that fail, so this entry is never null.
ibv_mw* alloc_mw(ibv_pd* pd, ibv_mw_type type) {
    if (!card_of(pd->context).rules.allocates_windows) {
        errno = EOPNOTSUPP;
        return nullptr;
    }
    if (host().command(pd->context) != 0) { return nullptr; }
    auto* const made = host().make<window>();
    const std::uint32_t index = host().next_number();
    made->key = index << 8U;
    static_cast<ibv_mw&>(*made) = {pd->context, pd, made->key, 0, type};
    host().windows[index] = made;
    ++static_cast<protection_domain*>(pd)->users;
    return made;
}

int dealloc_mw(ibv_mw* handle) {
    if (const int error = host().destroying_command(handle->context)) { return error; }
    unbind(*static_cast<window*>(handle));
    host().windows.erase(handle->rkey >> 8U);
    --static_cast<protection_domain*>(handle->pd)->users;
    host().destroy(handle);
    return 0;
}

}  // namespace

ibv_context_ops operations() {
    ibv_context_ops table{};
    table.alloc_mw = alloc_mw;
    table.dealloc_mw = dealloc_mw;
    table.poll_cq = poll_cq;
    table.req_notify_cq = req_notify_cq;
    table.post_srq_recv = post_srq_recv;
    table.post_send = post_send;
    table.post_recv = post_recv;
    return table;
}

void run(queue_pair& qp) {
    while (qp.state == IBV_QPS_RTS && !qp.sends.empty() && !host().is_holding) {
        const send_work& work = qp.sends.front();
        const auto injected = std::exchange(host().next_failure, std::nullopt);
        const outcome status = injected ? injected->first : execute(qp, work);
        if (!status) { return; }
        if (*status != IBV_WC_SUCCESS || (work.request.send_flags & IBV_SEND_SIGNALED) != 0) {
            ibv_wc seen = completion_of(work.request.wr_id, *status);
            seen.vendor_err = injected ? injected->second : 0;
            complete(qp.send_cq, qp, seen, work.number + 1);
        }
        qp.sends.pop_front();
        if (*status != IBV_WC_SUCCESS) { qp.state = IBV_QPS_ERR; }
    }
    if (qp.state == IBV_QPS_ERR) { flush(qp); }
}

void to_error_state(queue_pair& qp) {
    qp.state = IBV_QPS_ERR;
    flush(qp);
}

void flush(queue_pair& qp) {
    if (qp.awaits_event) { return; }
    for (const send_work& each : std::exchange(qp.sends, {})) {
        complete(qp.send_cq, qp, completion_of(each.request.wr_id, IBV_WC_WR_FLUSH_ERR), each.number + 1);
    }
    for (const receive_work& each : std::exchange(qp.receives, {})) {
        complete(qp.recv_cq, qp, completion_of(each.id, IBV_WC_WR_FLUSH_ERR));
    }
}

}  // namespace stand_in
