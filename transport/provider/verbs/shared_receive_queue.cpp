#include "transport/provider/verbs/shared_receive_queue.hpp"

#include "transport/support/guard.hpp"

namespace rpcrdma::detail::verbs {
namespace {

constexpr std::uint32_t max_batch = 32;

}  // namespace

result<std::shared_ptr<shared_receive_queue>>
shared_receive_queue::create(std::shared_ptr<domain> pd, std::uint32_t depth, std::uint32_t buffer_bytes) {
    auto made = std::make_shared<shared_receive_queue>(std::move(pd), depth, buffer_bytes);
    ibv_srq_init_attr attributes{};
    attributes.attr = {.max_wr = overcommit * depth, .max_sge = 1, .srq_limit = 0};
    made->handle_.reset(::ibv_create_srq(&made->pd_->handle(), &attributes));
    if (!made->handle_) { return last_queue_error(); }
    if (const auto error = made->fill()) { return error; }
    return made;
}

shared_receive_queue::shared_receive_queue(std::shared_ptr<domain> pd, std::uint32_t depth, std::uint32_t buffer_bytes)
    : pd_{std::move(pd)}, depth_{depth}, buffer_bytes_{buffer_bytes} {
    slots_.reserve(std::size_t{overcommit} * depth);
    free_.reserve(std::size_t{overcommit} * depth);
}

void shared_receive_queue::on_completed(std::uint32_t index) noexcept {
    if (std::exchange(slots_[index].posted_after, std::nullopt)) { --posted_; }
    ++lent_;
}

void shared_receive_queue::give_back(std::uint32_t index) noexcept {
    --lent_;
    free_.push_back(index);
    if (posts_ >= next_audit_) { write_off_lost(); }
    if (posted_ + lent_ + std::clamp(depth_ / 4, 1U, max_batch) <= depth_) { static_cast<void>(fill()); }
}

/// Receives are taken in order, so a lost one is older than any that is still there.
void shared_receive_queue::on_qp_gone() noexcept {
    slot& oldest =
        *std::ranges::min_element(slots_, {}, [](const slot& each) { return each.posted_after.value_or(UINT64_MAX); });
    if (std::exchange(oldest.posted_after, std::nullopt)) { --posted_; }
    static_cast<void>(fill());
}

std::error_code shared_receive_queue::add_slot() noexcept {
    if (slots_.size() == std::size_t{overcommit} * depth_) { return errc::pool_exhausted; }
    result<xdr::bytes> buffer = take_from(memory_, buffer_bytes_);
    if (!buffer) { return buffer.error(); }
    return catching([&] {
        const auto mr = pd_->register_local(*arena_of(*buffer), IBV_ACCESS_LOCAL_WRITE);
        if (!mr) { return mr.error(); }
        free_.push_back(static_cast<std::uint32_t>(slots_.size()));
        slots_.push_back({std::move(*buffer), (*mr)->lkey});
        return std::error_code{};
    });
}

std::error_code shared_receive_queue::fill() noexcept {
    std::error_code shortage;
    while (!shortage && posted_ + lent_ + free_.size() < depth_) { shortage = add_slot(); }
    while (posted_ + lent_ < depth_ && !free_.empty()) {
        std::array<ibv_recv_wr, max_batch> batch{};
        std::array<ibv_sge, max_batch> sges{};
        const std::size_t count = std::min<std::size_t>({max_batch, depth_ - posted_ - lent_, free_.size()});
        for (std::size_t next = 0; next < count; ++next) {
            const std::uint32_t index = free_[free_.size() - 1 - next];
            sges[next] = {reinterpret_cast<std::uintptr_t>(slots_[index].buffer.data()), buffer_bytes_,
                          slots_[index].lkey};
            batch[next] = {index, next + 1 < count ? &batch[next + 1] : nullptr, &sges[next], 1};
        }
        ibv_recv_wr* refused = batch.data();
        const int status = ::ibv_post_srq_recv(handle_.get(), batch.data(), &refused);
        for (std::size_t left = status == 0 ? count : refused - batch.data(); left > 0; --left) {
            slots_[free_.back()].posted_after = posts_++;
            free_.pop_back();
            ++posted_;
        }
        if (status != 0) { return command_error(status); }
    }
    return shortage;
}

/// A Receive that a QP had taken may never complete: a card drops its completion if the QP is destroyed, and a peer may
/// stop half way through its Send. One that a whole queue of later ones has passed no longer counts. Its buffer is left
/// alone, in case it completes after all.
void shared_receive_queue::write_off_lost() noexcept {
    next_audit_ = posts_ + depth_;
    for (slot& each : slots_) {
        if (each.posted_after && *each.posted_after + 2 * std::uint64_t{depth_} < posts_) {
            each.posted_after.reset();
            --posted_;
        }
    }
}

}  // namespace rpcrdma::detail::verbs
