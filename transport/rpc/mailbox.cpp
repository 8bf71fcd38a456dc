#include "transport/rpc/mailbox.hpp"

#include "transport/rpc/latency_table.hpp"
#include "transport/support/log.hpp"

namespace rpcrdma::detail {
namespace {

/// Turns results that did not encode into SYSTEM_ERR.
void replace_if_failed(incoming_call& call) noexcept {
    const std::error_code error = call.reply.error();
    if (!error) { return; }
    call.encoding_error = error;
    if (error != errc::pool_exhausted && error != errc::out_of_memory) {
        call.reply_verifier = {};  // It may be what does not encode.
    }
    try {
        call.encode_system_error(call.header.xid);
    } catch (...) { call.dropped = caught_error(); }
}

}  // namespace

/// Shows the bare reply to its observer, and then protects it.
void mailbox::seal_reply(incoming_call& call) noexcept {
    replace_if_failed(call);
    if (call.observer) { std::exchange(call.observer, nullptr)->on_answered(call); }
    if (const auto sealer = std::move(call.sealer); sealer && !call.dropped) {
        try {
            sealer->seal(call);
        } catch (...) { call.reply.fail(caught_error()); }
        replace_if_failed(call);
    }
    if (call.dropped || call.encoding_error) { call.note_failure(call.dropped ? call.dropped : call.encoding_error); }
    if (call.notice) { call.notice->keep(of(call).shared_user_data()); }
}

void mailbox::prepare() {
    if (!wakeup_) {
        wakeup_ = loop_.make_wakeup([this] { deliver_queued(); });
    }
}

void mailbox::enqueue(std::unique_ptr<incoming_call>&& call) noexcept {
    std::unique_lock lock{mutex_};
    if (replies_ == nullptr) {
        lock.unlock();
        forget_calls(1);
        return;
    }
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

void mailbox::on_backchannel_down(std::function<void(std::error_code)> event) {
    std::unique_lock lock{mutex_};
    if (replies_ != nullptr) {
        backchannel_events_.push_back(std::move(event));
        return;
    }
    lock.unlock();
    event(errc::connection_lost);
}

std::error_code mailbox::backchannel_error() noexcept {
    const std::lock_guard lock{mutex_};
    return replies_ != nullptr ? backchannel_error_ : errc::connection_lost;
}

void mailbox::on_callback_ended(std::error_code outcome) noexcept {
    const bool is_down = outcome == errc::timed_out || outcome == errc::timed_out_unsent ||
                         outcome == errc::program_unavailable || outcome == errc::version_unavailable ||
                         outcome == errc::auth_error || outcome == errc::kerberos_failed;
    if (is_down || !outcome) { report_backchannel(outcome); }
}

void mailbox::report_backchannel(std::error_code state) noexcept {
    std::unique_lock lock{mutex_};
    backchannel_error_ = state;
    if (!state) { return; }
    const auto events = std::exchange(backchannel_events_, {});
    lock.unlock();
    for (const auto& event : events) {
        run_callback(log_, "a backchannel event", [&] { event(state); });
    }
}

void mailbox::set_user_data(std::shared_ptr<void> data) {
    const std::lock_guard lock{mutex_};
    if (user_data_) { throw std::logic_error{"rpcrdma::request: the connection has its user data already"}; }
    user_data_ = std::move(data);
    user_pointer_.store(user_data_.get(), std::memory_order_release);
}

std::shared_ptr<void> mailbox::shared_user_data() noexcept {
    const std::lock_guard lock{mutex_};
    return user_data_;
}

void mailbox::forget_calls(std::size_t count) noexcept {
    std::shared_ptr<void> released;  // It ends after the lock.
    const std::lock_guard lock{mutex_};
    still_out_ -= count;
    if (still_out_ > 0) { return; }
    user_pointer_ = nullptr;
    released = std::move(user_data_);
}

void mailbox::close() noexcept {
    if (is_closed()) { return; }
    call_list late;
    {
        const std::lock_guard lock{mutex_};
        replies_ = nullptr;
        closed_.store(true, std::memory_order_release);
        late.swap(answered_);
        still_out_ = running_ - late.size() + 1;
    }
    wakeup_.reset();
    late.clear_and_dispose(std::default_delete<incoming_call>{});
    report_backchannel(errc::connection_lost);
    for (const auto& event : std::exchange(close_events_, {})) { run_callback(log_, "a close event", event); }
    forget_calls(1);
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
