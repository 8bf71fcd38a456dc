#include "transport/rpc/mailbox.hpp"

#include "transport/rpc/latency_table.hpp"
#include "transport/support/log.hpp"

namespace rpcrdma::detail {

/// Turns results that did not encode into SYSTEM_ERR, and shows the final reply to its observer.
void mailbox::seal_reply(incoming_call& call) noexcept {
    if (const auto error = call.reply.error()) {
        call.encoding_error = error;
        call.reply_verifier = {};  // The verifier may be what does not encode.
        try {
            call.encode_system_error(call.header.xid);
        } catch (...) { call.dropped = caught_error(); }
    }
    if (call.observer) { std::exchange(call.observer, nullptr)->on_answered(call); }
}

void mailbox::prepare() {
    if (!wakeup_) {
        wakeup_ = loop_.make_wakeup([this] { deliver_queued(); });
    }
}

void mailbox::enqueue(std::unique_ptr<incoming_call>&& call) noexcept {
    const std::lock_guard lock{mutex_};
    if (replies_ == nullptr) { return; }
    if (answered_.empty()) { wakeup_->signal(); }
    answered_.push_back(*call.release());
}

void mailbox::visit(std::function<void(connection*)> work) {
    std::unique_lock lock{mutex_};
    if (replies_ != nullptr) {
        loop_.post([self = shared_from_this(), work = std::move(work)] {
            work(self->replies_ != nullptr ? &self->owner_ : nullptr);
        });
        return;
    }
    lock.unlock();
    work(nullptr);
}

void mailbox::on_close(std::function<void()> event) {
    std::unique_lock lock{mutex_};
    if (replies_ != nullptr) {
        close_events_.push_back(std::move(event));
        return;
    }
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
    wakeup_.reset();
    late.clear_and_dispose(std::default_delete<incoming_call>{});
    for (const auto& event : std::exchange(close_events_, {})) { run_callback(log_, "a close event", event); }
}

void mailbox::deliver_queued() noexcept {
    call_list batch;
    {
        const std::lock_guard lock{mutex_};
        batch.swap(answered_);
    }
    batch.clear_and_dispose([this](incoming_call* call) { deliver(std::unique_ptr<incoming_call>{call}); });
}

void mailbox::log_encoding_error(const incoming_call& call) const noexcept {
    log(log_, log_level::error, "the results of procedure {} do not encode: {}", call.header.target.procedure,
        call.encoding_error);
}

void mailbox::record_latency(const incoming_call& call) const noexcept {
    if (call.started != time_point{}) { latencies_->add(call.header.target, loop_.now() - call.started); }
}

}  // namespace rpcrdma::detail
