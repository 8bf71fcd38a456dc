#include "transport/provider/verbs/queues.hpp"

#include <rpcrdma/error.hpp>

#include <algorithm>

namespace rpcrdma::detail::verbs {
namespace {

/// siw hands TCP unsignaled data of a page or more by reference, and may report later work done before TCP is.
constexpr std::uint64_t siw_reference_bytes = 4096;

/// To rdma-core this bit speaks of IP checksums, which a reliable connection never reports.
constexpr unsigned kernel_invalidation_flag = 1U << 2U;

ibv_sge to_ibv_sge(const sge& local) noexcept {
    return {.addr = reinterpret_cast<std::uintptr_t>(local.data), .length = local.length, .lkey = local.lkey};
}

template <class Request>
void link_up(std::vector<Request>& chain) noexcept {
    for (std::size_t index = 1; index < chain.size(); ++index) { chain[index - 1].next = &chain[index]; }
}

/// siw returns its errors negated.
std::error_code post_error(int status) noexcept {
    return status == 0 ? std::error_code{} : command_error(std::abs(status));
}

}  // namespace

result<std::unique_ptr<queues>> queues::create(rdma_cm_id& id, ibv_pd& pd, const queue_sizes& wanted, unsigned vector,
                                               const device_class& kind) {
    auto made = std::make_unique<queues>(id, kind);
    made->channel_.reset(::ibv_create_comp_channel(id.verbs));
    if (!made->channel_ || !make_non_blocking(made->channel_->fd)) { return last_error(); }
    const auto vectors = static_cast<unsigned>(std::max(id.verbs->num_comp_vectors, 1));
    made->cq_.reset(::ibv_create_cq(id.verbs, static_cast<int>(wanted.completion_depth), nullptr, made->channel_.get(),
                                    static_cast<int>(vector % vectors)));
    if (!made->cq_) { return errno == ENOMEM ? errc::memlock_exhausted : last_error(); }

    ibv_qp_init_attr attributes{};
    attributes.send_cq = attributes.recv_cq = made->cq_.get();
    attributes.qp_type = IBV_QPT_RC;
    attributes.cap = {.max_send_wr = wanted.send_depth,
                      .max_recv_wr = wanted.receive_depth,
                      .max_send_sge = wanted.gather_depth,
                      .max_recv_sge = 1,
                      .max_inline_data = wanted.inline_bytes};
    if (::rdma_create_qp(&id, &pd, &attributes) != 0) { return last_error(); }
    // Deeper queues than were asked for would be of no use: the CQ has no room for more.
    made->granted_ = wanted;
    made->granted_.inline_bytes = attributes.cap.max_inline_data;
    return made;
}

queues::queues(rdma_cm_id& id, const device_class& kind) noexcept
    : id_{id},
      is_siw_{kind.is_siw},
      invalidation_flags_{IBV_WC_WITH_INV | (kind.is_rxe ? kernel_invalidation_flag : 0)} {}

queues::~queues() {
    if (id_.qp != nullptr) { ::rdma_destroy_qp(&id_); }
}

std::error_code queues::post(std::span<const work_request> chain, rkey_table& rkeys) {
    sends_.assign(chain.size(), ibv_send_wr{});
    sges_.resize(chain.size() * max_gather_depth);
    for (std::size_t index = 0; index < chain.size(); ++index) {
        const work_request& work = chain[index];
        describe(work, sends_[index], &sges_[index * max_gather_depth]);
        if (work.operation == opcode::bind || work.operation == opcode::invalidate) {
            rkeys.describe(work, sends_[index]);
        }
        if (work.operation == opcode::read) { open_reads_.push(work.wr_id); }
    }
    link_up(sends_);

    ibv_send_wr* refused = nullptr;
    const int status = ::ibv_post_send(id_.qp, sends_.data(), &refused);
    for (const work_request& work : chain) {
        if (work.operation == opcode::bind) { rkeys.on_bind_posted(work.index); }
    }
    return post_error(status);
}

std::error_code queues::post(std::span<const receive_request> batch) {
    receives_.resize(batch.size());
    sges_.resize(batch.size());
    for (std::size_t index = 0; index < batch.size(); ++index) {
        sges_[index] = to_ibv_sge(batch[index].buffer);
        receives_[index] = {.wr_id = batch[index].id, .next = nullptr, .sg_list = &sges_[index], .num_sge = 1};
    }
    link_up(receives_);
    ibv_recv_wr* refused = nullptr;
    return post_error(::ibv_post_recv(id_.qp, receives_.data(), &refused));
}

std::size_t queues::poll(std::span<completion> out) noexcept {
    std::size_t count = 0;
    for (bool more = true; count < out.size() && !failure_; unread_ = unread_.subspan(1)) {
        if (unread_.empty() && more) {
            fetch();
            more = unread_.size() == polled_.size();
        }
        if (unread_.empty()) { break; }
        if (const auto done = translate(unread_.front())) { out[count++] = *done; }
    }
    return count;
}

bool queues::arm() noexcept {
    if (unread_.empty()) {
        if (!failure_) { failure_ = post_error(::ibv_req_notify_cq(cq_.get(), 0)); }
        fetch();
    }
    return !unread_.empty() || failure_;
}

std::error_code queues::acknowledge_event() const noexcept {
    ibv_cq* source = nullptr;
    void* context = nullptr;
    errno = 0;
    if (::ibv_get_cq_event(channel_.get(), &source, &context) != 0) {
        return errno == EAGAIN || errno == EINTR ? std::error_code{} : last_error();
    }
    ::ibv_ack_cq_events(source, 1);
    return {};
}

void queues::stop() const noexcept {
    ibv_qp_attr attributes{};
    attributes.qp_state = IBV_QPS_ERR;
    ::ibv_modify_qp(id_.qp, &attributes, IBV_QP_STATE);
}

void queues::describe(const work_request& work, ibv_send_wr& request, ibv_sge* sges) const noexcept {
    request.wr_id = work.wr_id;
    request.num_sge = work.sge_count;
    request.sg_list = work.sge_count > 0 ? sges : nullptr;
    std::uint64_t length = 0;
    for (const sge& local : work.local()) {
        *sges++ = to_ibv_sge(local);
        length += local.length;
    }
    // To some cards an SGE of length 0 means 2 GiB, and siw takes no Read without an SGE.
    if (length == 0 && !is_siw_) { request.num_sge = 0; }
    const bool signaled = work.signaled || (is_siw_ && length >= siw_reference_bytes);
    const bool inline_data = work.inline_data && (!is_siw_ || work.operation == opcode::send);
    request.send_flags = (signaled ? IBV_SEND_SIGNALED : 0) | (inline_data ? IBV_SEND_INLINE : 0);

    switch (work.operation) {
    case opcode::send: request.opcode = IBV_WR_SEND; break;
    case opcode::send_with_invalidate:
        request.opcode = IBV_WR_SEND_WITH_INV;
        request.invalidate_rkey = work.rkey;
        request.wr.rdma.rkey = work.rkey;  // siw's library looks for it here.
        break;
    case opcode::write:
    case opcode::read:
        request.opcode = work.operation == opcode::write ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ;
        request.wr.rdma = {.remote_addr = work.remote_offset, .rkey = work.rkey};
        break;
    case opcode::bind:
    case opcode::invalidate: break;
    }
}

std::optional<completion> queues::translate(const ibv_wc& done) noexcept {
    if (done.status != IBV_WC_SUCCESS) {
        failure_ = completion_error(done.status);
        return std::nullopt;
    }
    if ((done.opcode & IBV_WC_RECV) != 0) {
        const bool invalidates = (done.wc_flags & invalidation_flags_) != 0;
        // A Write with immediate data uses up a Receive, but leaves nothing in it.
        return completion{.from = completion::queue::receive,
                          .id = done.wr_id,
                          .length = done.opcode == IBV_WC_RECV ? done.byte_len : 0,
                          .invalidated = invalidates ? std::optional{done.invalidated_rkey} : std::nullopt};
    }

    // siw completes a Send before an earlier Read, so such a Send waits here for that Read.
    if (!open_reads_.empty() && open_reads_.front() == done.wr_id) { open_reads_.pop(); }
    completed_below_ = std::max(completed_below_, done.wr_id + 1);
    const std::uint64_t below =
        open_reads_.empty() ? completed_below_ : std::min(completed_below_, open_reads_.front());
    if (below <= reported_below_) { return std::nullopt; }
    reported_below_ = below;
    return completion{.from = completion::queue::send, .id = below - 1, .invalidated = {}};
}

void queues::fetch() noexcept {
    const int count = ::ibv_poll_cq(cq_.get(), static_cast<int>(polled_.size()), polled_.data());
    if (count < 0) { failure_ = completion_error(IBV_WC_FATAL_ERR); }
    unread_ = std::span{polled_}.first(static_cast<std::size_t>(std::max(count, 0)));
}

}  // namespace rpcrdma::detail::verbs
