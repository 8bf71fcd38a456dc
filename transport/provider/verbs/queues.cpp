#include "transport/provider/verbs/queues.hpp"

#include "transport/support/guard.hpp"

#include <rpcrdma/error.hpp>

#include <algorithm>

namespace rpcrdma::detail::verbs {
namespace {

/// siw hands TCP unsignaled data of a page or more by reference, and may report later work done before TCP is.
constexpr std::uint64_t siw_reference_bytes = 4096;

/// To rdma-core this bit speaks of IP checksums, which a reliable connection never reports.
constexpr unsigned kernel_invalidation_flag = 1U << 2U;

/// InfiniBand's code for 0.64 ms. The connection manager leaves it at 655 ms.
constexpr std::uint8_t short_rnr_timer = 12;
constexpr std::size_t max_lent = 64;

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

std::error_code queues::create_qp(const std::shared_ptr<domain>& pd, const queue_sizes& wanted) {
    ibv_qp_init_attr attributes{};
    const bool shares_receives = wanted.shared_receives > 0;
    if (shares_receives) {
        const auto shared = group_->receives(pd, wanted.shared_receives, wanted.receive_bytes);
        if (!shared) { return shared.error(); }
        shared_receives_ = *shared;
        lent_.reserve(max_lent);
        attributes.srq = (*shared)->handle();
    }
    if (!seat_.cq) {
        auto seat = group_->join(*this, shares_receives ? wanted.send_depth : wanted.completion_depth);
        if (!seat) { return seat.error(); }
        seat_ = std::move(*seat);
    }

    attributes.send_cq = attributes.recv_cq = seat_.cq->handle.get();
    attributes.qp_type = IBV_QPT_RC;
    attributes.cap = {.max_send_wr = wanted.send_depth,
                      .max_recv_wr = shares_receives ? 0 : wanted.receive_depth,
                      .max_send_sge = wanted.gather_depth,
                      .max_recv_sge = shares_receives ? 0U : 1U,
                      .max_inline_data = wanted.inline_bytes};
    errno = EINVAL;  // Broadcom's library refuses sizes without setting it.
    if (::rdma_create_qp(&id_, &pd->handle(), &attributes) != 0) { return last_queue_error(); }
    if (shares_receives) { group_->route_shared_receives(seat_, id_.qp->qp_num); }
    // Deeper queues than were asked for would be of no use: the CQ has no room for more.
    granted_ = wanted;
    granted_.inline_bytes = attributes.cap.max_inline_data;
    return {};
}

queues::queues(rdma_cm_id& id, std::shared_ptr<poll_group> group, const device_class& kind) noexcept
    : id_{id},
      is_siw_{kind.is_siw},
      invalidation_flags_{IBV_WC_WITH_INV | (kind.is_rxe ? kernel_invalidation_flag : 0)},
      group_{std::move(group)} {}

queues::~queues() { close(false); }

std::error_code queues::post(std::span<const work_request> chain, rkey_table& rkeys) {
    auto& [sends, receives, sges] = group_->scratch();
    sends.assign(chain.size(), ibv_send_wr{});
    sges.resize(chain.size() * max_gather_depth);
    for (std::size_t index = 0; index < chain.size(); ++index) {
        const work_request& work = chain[index];
        describe(work, sends[index], &sges[index * max_gather_depth]);
        if (work.operation == opcode::bind || work.operation == opcode::invalidate) {
            rkeys.describe(work, sends[index]);
        }
        if (work.operation == opcode::read) { open_reads_.push(work.wr_id); }
    }
    link_up(sends);

    ibv_send_wr* refused = nullptr;
    const int status = ::ibv_post_send(id_.qp, sends.data(), &refused);
    for (const work_request& work : chain) {
        if (work.operation == opcode::bind) { rkeys.on_bind_posted(work.index); }
    }
    return post_error(status);
}

std::error_code queues::post(std::span<const receive_request> batch) {
    auto& [sends, receives, sges] = group_->scratch();
    receives.resize(batch.size());
    sges.resize(batch.size());
    for (std::size_t index = 0; index < batch.size(); ++index) {
        sges[index] = to_ibv_sge(batch[index].buffer);
        receives[index] = {
            .wr_id = seat_.tag | batch[index].id, .next = nullptr, .sg_list = &sges[index], .num_sge = 1};
    }
    link_up(receives);
    ibv_recv_wr* refused = nullptr;
    return post_error(::ibv_post_recv(id_.qp, receives.data(), &refused));
}

std::size_t queues::poll(std::span<completion> out, bool is_last) noexcept {
    give_back_lent();
    if (reported_ && !failure_) [[unlikely]] {
        group_->poll(*seat_.cq, true);
        if (!failure_) { failure_ = reported_; }
    }
    if (completed_.size() < out.size()) { group_->poll(*seat_.cq, is_last); }
    if (!shared_receives_) { return completed_.pop_into(out); }

    const std::size_t count = completed_.pop_into(out.first(std::min(out.size(), max_lent)));
    for (const completion& each : out.first(count)) {
        if (each.from == completion::queue::receive) { lent_.push_back(static_cast<std::uint32_t>(each.id)); }
    }
    return count;
}

bool queues::arm(task& on_ready) noexcept {
    give_back_lent();
    set_polling(false);
    group_->arm();
    on_ready_ = completed_.empty() && !failure_ && !reported_ ? &on_ready : nullptr;
    return on_ready_ != nullptr;
}

void queues::disarm() noexcept {
    on_ready_ = nullptr;
    set_polling(true);
}

std::error_code queues::explain_closing() noexcept {
    group_->look_for_cause();
    return reported_;
}

void queues::shorten_rnr_wait() const noexcept {
    if (!shared_receives_) { return; }
    ibv_qp_attr attributes{};
    attributes.min_rnr_timer = short_rnr_timer;
    ::ibv_modify_qp(id_.qp, &attributes, IBV_QP_MIN_RNR_TIMER);
}

void queues::close(bool is_in_use) noexcept {
    on_ready_ = nullptr;
    const bool is_member = group_ && seat_.cq;
    // A card that destroys a QP takes its completions out of the CQ, and the shared Receives among them would be lost.
    if (is_member && shared_receives_) { group_->poll(*seat_.cq, true); }
    if (!is_in_use && id_.qp != nullptr) { ::rdma_destroy_qp(&id_); }
    if (is_member) {
        set_polling(false);
        give_back_lent();
        while (shared_receives_ && !completed_.empty()) {
            const completion unread = completed_.pop();
            if (unread.from == completion::queue::receive) {
                shared_receives_->give_back(static_cast<std::uint32_t>(unread.id));
            }
        }
        group_->leave(seat_);
    }
    group_.reset();
}

void queues::on_completion(const ibv_wc& done, bool is_shared_receive) noexcept {
    bool is_kept = false;
    if (const auto translated = failure_ ? std::nullopt : translate(done)) {
        try {
            completed_.push(*translated);
            is_kept = true;
        } catch (...) { failure_ = caught_error(); }
    }
    if (is_shared_receive && !is_kept) { shared_receives_->give_back(static_cast<std::uint32_t>(done.wr_id)); }
}

void queues::on_failure(std::error_code cause) noexcept {
    if (!reported_) { reported_ = cause; }
}

void queues::set_polling(bool polls) noexcept {
    if (std::exchange(polls_, polls) != polls) { group_->on_polling(polls); }
}

void queues::give_back_lent() noexcept {
    for (const std::uint32_t each : lent_) { shared_receives_->give_back(each); }
    lent_.clear();
}

void queues::stop() const noexcept {
    ibv_qp_attr attributes{};
    attributes.qp_state = IBV_QPS_ERR;
    ::ibv_modify_qp(id_.qp, &attributes, IBV_QP_STATE);
}

void queues::describe(const work_request& work, ibv_send_wr& request, ibv_sge* sges) const noexcept {
    request.wr_id = seat_.tag | static_cast<std::uint32_t>(work.wr_id);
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
        failure_ = completion_error(done.status, done.vendor_err);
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

    // The device has only the lower half of the wr_id, which is never far from the last.
    const std::uint64_t wr_id = completed_below_ + static_cast<std::int32_t>(done.wr_id - completed_below_);
    // siw completes a Send before an earlier Read, so such a Send waits here for that Read.
    if (!open_reads_.empty() && open_reads_.front() == wr_id) { open_reads_.pop(); }
    completed_below_ = std::max(completed_below_, wr_id + 1);
    const std::uint64_t below =
        open_reads_.empty() ? completed_below_ : std::min(completed_below_, open_reads_.front());
    if (below <= reported_below_) { return std::nullopt; }
    reported_below_ = below;
    return completion{.from = completion::queue::send, .id = below - 1, .invalidated = {}};
}

}  // namespace rpcrdma::detail::verbs
