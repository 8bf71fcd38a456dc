#include "transport/src/mailbox.hpp"

#include "transport/src/log.hpp"

namespace rpcrdma::detail {

void mailbox::send_any_home(std::unique_ptr<incoming_call> call) noexcept {
    if (const auto error = call->reply.error()) [[unlikely]] {
        call->encoding_error = error;
        call->reply_verifier = {};  // It may be what does not encode.
        try {
            call->encode_system_error(call->header.xid);
        } catch (...) { call->dropped = caught_error(); }
    }
    if (call->observer) { std::exchange(call->observer, nullptr)->on_answered(*call); }
    mailbox& home = *call->home;
    home.deliver(std::move(call));
}

void mailbox::prepare() {
    if (!bell_) {
        bell_ = home_.make_doorbell([this] { drain(); });
    }
}

void mailbox::deliver(std::unique_ptr<incoming_call>&& call) noexcept {
    if (is_inside_handler()) { return answer(std::move(call)); }

    const std::lock_guard lock{mutex_};
    if (replies_ == nullptr) { return; }
    if (answered_.empty()) { bell_->ring(); }
    answered_.push_back(*call.release());
}

void mailbox::visit(std::function<void(responder*)> work) {
    std::unique_lock lock{mutex_};
    if (replies_ != nullptr) {
        return home_.post([self = shared_from_this(), work = std::move(work)] {
            work(self->replies_ != nullptr ? &self->owner_ : nullptr);
        });
    }
    lock.unlock();
    work(nullptr);
}

void mailbox::on_close(std::function<void()> event) {
    std::unique_lock lock{mutex_};
    if (replies_ != nullptr) { return close_events_.push_back(std::move(event)); }
    lock.unlock();
    event();
}

void mailbox::close() noexcept {
    call_list late;
    {
        const std::lock_guard lock{mutex_};
        replies_ = nullptr;
        closed_.store(true, std::memory_order_release);
        late.swap(answered_);
    }
    bell_.reset();
    late.clear_and_dispose(std::default_delete<incoming_call>{});
    for (const auto& event : std::exchange(close_events_, {})) { run_callback(log_, "a close event", event); }
}

void mailbox::drain() noexcept {
    call_list batch;
    {
        const std::lock_guard lock{mutex_};
        batch.swap(answered_);
    }
    batch.clear_and_dispose([this](incoming_call* call) { answer(std::unique_ptr<incoming_call>{call}); });
}

void mailbox::answer(std::unique_ptr<incoming_call>&& call) noexcept {
    --running_;
    if (!closes_for_drops_ && call->dropped == errc::request_dropped) { return; }
    if (call->encoding_error) [[unlikely]] {
        log(log_, log_level::error, "the results of procedure {} do not encode: {}", call->header.target.procedure,
            call->encoding_error);
    }
    replies_->answer(std::move(call));
}

}  // namespace rpcrdma::detail
