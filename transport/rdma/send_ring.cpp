#include "transport/rdma/send_ring.hpp"

#include <algorithm>

namespace rpcrdma::detail {
namespace {

constexpr std::uint32_t max_signal_interval = 64;

}  // namespace

send_ring::send_ring(queue_pair& qp, std::uint32_t depth, counters& counts) noexcept
    : qp_{qp}, counts_{counts}, depth_{depth}, signal_interval_{std::clamp(depth / 4, 1U, max_signal_interval)} {}

void send_ring::add_read(sge sink, std::uint32_t rkey, std::uint64_t offset, waiter* then) {
    waiting_reads_.push({sink, rkey, offset, then});
}

void send_ring::tell_after_last(waiter& then) {
    waiting_end_[-1].signaled = true;
    claims_.push({.wr_id = waiting_end_[-1].wr_id, .then = &then});
}

std::error_code send_ring::flush() {
    admit_reads();
    const std::size_t room = depth_ - (posted_ - retired_);
    const auto chain = std::span{waiting_}.first(std::min<std::size_t>(room, next_wr_id_ - posted_));
    if (posted_ + room < next_wr_id_) [[unlikely]] {
        counts_.send_context_waits += next_wr_id_ - std::max(posted_ + room, counted_below_);
        counted_below_ = next_wr_id_;
    }
    if (chain.empty()) { return {}; }

    if (chain.size() == room) { chain.back().signaled = true; }
    for (work_request& work : chain) {
        ++unsignaled_;
        if (work.signaled || unsignaled_ == signal_interval_) {
            work.signaled = true;
            unsignaled_ = 0;
            signaled_below_ = work.wr_id + 1;
            ++counts_.signaled_requests;
        }
        if (work.operation == opcode::send || work.operation == opcode::send_with_invalidate) { --waiting_sends_; }
    }
    ++counts_.send_posts;
    const std::error_code error = qp_.post(chain);
    posted_ += chain.size();
    waiting_end_ = std::move(waiting_.data() + chain.size(), waiting_end_, waiting_.data());
    return error;
}

void send_ring::retire_through(std::uint64_t wr_id) {
    assert(wr_id >= retired_ && wr_id < posted_);
    retired_ = wr_id + 1;
    while (!claims_.empty() && claims_.front().wr_id < retired_) {
        const claim done = claims_.pop();
        held_bytes_ -= done.memory.size();
        if (done.is_read) { --open_reads_; }
        if (done.then != nullptr) { done.then->on_retired(); }
    }
}

void send_ring::clear() noexcept {
    waiting_end_ = waiting_.data();
    next_wr_id_ = counted_below_ = posted_;
    waiting_reads_.clear();
    claims_.clear();
    held_bytes_ = 0;
}

void send_ring::trim() noexcept {
    if (has_waiting()) { return; }
    waiting_ = std::vector<work_request>{};
    waiting_end_ = nullptr;
    waiting_reads_.shrink();
    claims_.shrink();
}

void send_ring::grow() {
    const std::size_t used = waiting_.size();
    waiting_.resize(2 * used + 4);
    waiting_end_ = &waiting_[used];
}

void send_ring::admit_reads() {
    for (; !waiting_reads_.empty() && open_reads_ < qp_.parameters().read_depth; ++open_reads_) {
        const waiting_read next = waiting_reads_.pop();
        work_request& work = add(opcode::read);
        work.signaled = true;
        work.rkey = next.rkey;
        work.remote_offset = next.offset;
        work.sges[work.sge_count++] = next.sink;
        claims_.push({.wr_id = work.wr_id, .then = next.then, .is_read = true});
    }
}

}  // namespace rpcrdma::detail
