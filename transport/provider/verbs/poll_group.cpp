#include "transport/provider/verbs/poll_group.hpp"

#include "transport/support/guard.hpp"

namespace rpcrdma::detail::verbs {
namespace {

constexpr unsigned tag_shift = 32;
/// The first CQ fits the first member, so that a lone connection locks little memory. Later ones double up to this.
constexpr std::uint32_t max_usual_depth = 32767;
constexpr std::size_t poll_batch = 32;
constexpr std::size_t completions_per_turn = 256;

std::uint32_t tag_of(std::uint64_t wr_id) noexcept { return static_cast<std::uint32_t>(wr_id >> tag_shift); }

}  // namespace

result<std::shared_ptr<poll_group>> poll_group::create(loop& event_loop, ibv_context& device,
                                                       std::uint32_t max_completions, unsigned vector) {
    completion_channel_handle channel{::ibv_create_comp_channel(&device)};
    if (!channel || !make_non_blocking(channel->fd)) { return last_error(); }
    return std::make_shared<poll_group>(event_loop, std::move(channel), max_completions, vector);
}

poll_group::poll_group(loop& event_loop, std::shared_ptr<ibv_comp_channel> channel, std::uint32_t max_completions,
                       unsigned vector)
    : loop_{event_loop},
      channel_{std::move(channel)},
      max_completions_{max_completions},
      vector_{vector},
      drain_more_{[this] {
          for (const auto& each : cqs_) { drain_batch(*each); }
      }},
      watch_{event_loop.make_watch(channel_->fd, [this](readiness) { on_event(); })} {}

std::error_code poll_group::read_events(std::shared_ptr<event_log> log) {
    auto made =
        event_reader::create(loop_, *channel_->context,
                             [this, log = std::move(log)](const device_event& event) { on_device_event(*log, event); });
    if (made) { events_ = std::move(*made); }
    return made.error();
}

result<std::shared_ptr<shared_receive_queue>> poll_group::receives(const std::shared_ptr<domain>& pd,
                                                                   std::uint32_t depth, std::uint32_t buffer_bytes) {
    if (receives_) { return receives_; }
    auto made = shared_receive_queue::create(pd, depth, buffer_bytes);
    if (made) { receives_ = *made; }
    return made;
}

result<poll_group::seat> poll_group::join(member& joining, std::uint32_t completions) {
    if (events_) { events_->deliver(); }
    const auto roomy = std::ranges::find_if(cqs_, [&](const auto& each) { return each->free_room >= completions; });
    const result<std::shared_ptr<shared_cq>> cq = roomy != cqs_.end() ? *roomy : add_cq(completions);
    if (!cq) { return cq.error(); }
    // The tag 0 is that of shared Receives.
    do { ++last_tag_; } while (last_tag_ == 0 || by_tag_.contains(last_tag_));
    by_tag_.emplace(last_tag_, &joining);
    (*cq)->free_room -= completions;
    ++(*cq)->members;
    return seat{std::uint64_t{last_tag_} << tag_shift, *cq, completions};
}

void poll_group::route_shared_receives(seat& of, std::uint32_t qp_number) {
    by_qp_number_[qp_number] = by_tag_.at(tag_of(of.tag));
    of.qp_number = qp_number;
}

void poll_group::leave(const seat& given_up) noexcept {
    by_tag_.erase(tag_of(given_up.tag));
    if (given_up.qp_number) { by_qp_number_.erase(*given_up.qp_number); }
    shared_cq& cq = *given_up.cq;
    drain(cq, cq.depth);  // The room is free only when what the QP has left is out.
    if (given_up.qp_number) { receives_->on_qp_gone(); }
    cq.free_room += given_up.room;
    --cq.members;
    if (cq.members == 0) { std::erase(cqs_, given_up.cq); }
    if (!by_tag_.empty()) { arm(); }  // The others may have relied on this member for that.
}

void poll_group::poll(shared_cq& own, bool takes_all) noexcept {
    if (takes_all) {
        drain(own, own.depth);
    } else if (pollers_ == 0) {
        drain_batch(own);
    } else {
        for (const auto& each : cqs_) { drain_batch(*each); }
    }
}

void poll_group::arm() noexcept {
    if (pollers_ > 0 || has_failed_) { return; }
    for (const auto& each : cqs_) {
        if (each->is_armed) { continue; }
        if (const int status = ::ibv_req_notify_cq(each->handle.get(), 0)) {
            return fail_all(command_error(std::abs(status)));
        }
        each->is_armed = true;
        drain_batch(*each);  // What came before makes no event.
    }
    await_event();
}

void poll_group::await_event() noexcept {
    if (has_failed_) { return; }
    try {
        watch_->wait(readiness::readable);
    } catch (...) { fail_all(caught_error()); }
}

/// Each CQ also has room for the whole SRQ, since one QP may take all of that.
result<std::shared_ptr<shared_cq>> poll_group::add_cq(std::uint32_t completions) {
    const std::uint32_t shared = receives_ ? shared_receive_queue::overcommit * receives_->depth() : 0;
    const std::uint32_t least = completions + shared;
    const std::uint32_t doubled =
        cqs_.empty() ? 0 : std::min({2 * cqs_.back()->depth, max_usual_depth + shared, max_completions_});
    cqs_.reserve(cqs_.size() + 1);
    auto made = shared_cq::create(channel_, std::max(least, doubled), vector_);
    if (!made && doubled > least) { made = shared_cq::create(channel_, least, vector_); }
    if (!made) { return made; }
    (*made)->free_room -= shared;
    cqs_.push_back(*made);
    return made;
}

void poll_group::on_event() noexcept {
    ibv_cq* source = nullptr;
    void* context = nullptr;
    errno = 0;
    woken_by_event_ = 0;
    if (::ibv_get_cq_event(channel_.get(), &source, &context) == 0) {
        ::ibv_ack_cq_events(source, 1);
        for (const auto& each : cqs_) {
            if (each->handle.get() != source) { continue; }
            each->is_armed = false;
            drain_batch(*each);
        }
    } else if (errno != EAGAIN && errno != EINTR) {
        fail_all(last_error());  // The descriptor may stay readable, so it is not waited for again.
    }
    // A member that has been woken arms when it has answered, which is sooner for its peer. One that stays busy never
    // does, so the events of the other CQs are awaited meanwhile.
    const bool is_anyone_awake = std::exchange(woken_by_event_, std::nullopt) != 0;
    if (is_anyone_awake) {
        await_event();
    } else {
        arm();
    }
}

bool poll_group::drain(shared_cq& from, std::size_t most) noexcept {
    std::array<ibv_wc, poll_batch> polled;
    for (std::size_t taken = 0; taken < most; taken += polled.size()) {
        const int count = ::ibv_poll_cq(from.handle.get(), static_cast<int>(polled.size()), polled.data());
        if (count < 0) {
            fail_all(completion_error(IBV_WC_FATAL_ERR));
            return true;
        }
        for (ibv_wc& each : std::span{polled}.first(static_cast<std::size_t>(count))) { route(each); }
        if (static_cast<std::size_t>(count) < polled.size()) { return true; }
    }
    return false;
}

void poll_group::drain_batch(shared_cq& from) noexcept {
    const bool is_empty = drain(from, completions_per_turn);
    if (!is_empty) { loop_.yield_to(drain_more_); }
}

void poll_group::route(ibv_wc& done) noexcept {
    const std::uint32_t tag = tag_of(done.wr_id);
    const auto id = static_cast<std::uint32_t>(done.wr_id);
    const bool is_shared_receive = tag == 0 && receives_;
    if (is_shared_receive) { receives_->on_completed(id); }
    const auto& members = is_shared_receive ? by_qp_number_ : by_tag_;
    const auto found = members.find(is_shared_receive ? done.qp_num : tag);
    if (found == members.end()) {
        if (is_shared_receive) { receives_->give_back(id); }
        return;
    }
    done.wr_id = id;
    found->second->on_completion(done, is_shared_receive);
    wake(*found->second);
}

void poll_group::wake(member& waiting) noexcept {
    task* const work = waiting.wake();
    if (work == nullptr) { return; }
    if (woken_by_event_) {
        ++*woken_by_event_;
        loop_.defer(*work);
    } else {
        loop_.yield_to(*work);  // Members that woke each other within a turn could make it endless.
    }
}

void poll_group::on_device_event(event_log& log, const device_event& event) noexcept {
    ibv_context& device = *channel_->context;
    if (event.object == nullptr) {
        log.add_once(device, event);
        if (event.type == IBV_EVENT_DEVICE_FATAL) { fail_all(errc::device_removed); }
        return;
    }
    const auto is_it = [&](const auto& cq) { return cq->handle.get() == event.object; };
    if (std::ranges::any_of(cqs_, is_it) || (receives_ && receives_->handle() == event.object)) {
        log.add(device, event);
        fail_all(async_error(event.type));
    }
    for (const auto& [tag, each] : by_tag_) {
        if (each->qp() != event.object) { continue; }
        log.add(device, event);
        each->on_failure(async_error(event.type));
        wake(*each);
    }
}

void poll_group::fail_all(std::error_code cause) noexcept {
    has_failed_ = true;
    for (const auto& [tag, each] : by_tag_) {
        each->on_failure(cause);
        wake(*each);
    }
}

}  // namespace rpcrdma::detail::verbs
