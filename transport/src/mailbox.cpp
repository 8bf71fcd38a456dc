#include "transport/src/mailbox.hpp"

#include "transport/src/log.hpp"

namespace rpcrdma::detail {

void mailbox::deliver(std::unique_ptr<incoming_call> call) noexcept {
    if (handler_thread_.load(std::memory_order_relaxed) == std::this_thread::get_id()) {
        return answer(std::move(call));
    }

    const std::lock_guard lock{mutex_};
    if (replies_ == nullptr) { return; }
    answered_.push_back(*call.release());
    try {
        if (!drain_posted_) {
            home_.post([self = shared_from_this()] { self->drain(); });
        }
        drain_posted_ = true;
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next answer tries again.
    }
}

void mailbox::close() noexcept {
    call_list late;
    {
        const std::lock_guard lock{mutex_};
        replies_ = nullptr;
        late.swap(answered_);
    }
    late.clear_and_dispose(std::default_delete<incoming_call>{});
}

void mailbox::drain() noexcept {
    call_list batch;
    {
        const std::lock_guard lock{mutex_};
        drain_posted_ = false;
        batch.swap(answered_);
    }
    batch.clear_and_dispose([this](incoming_call* call) { answer(std::unique_ptr<incoming_call>{call}); });
}

void mailbox::answer(std::unique_ptr<incoming_call> call) const noexcept {
    if (const auto error = call->reply.error()) [[unlikely]] {
        try {
            log(log_, log_level::error, "the results of procedure {} do not encode: {}", call->header.target.procedure,
                error);
            call->reply.reset();
            encode_accepted(call->reply, call->header.xid, {}, accept_status::system_error);
        } catch (const std::bad_alloc&) { call->dropped = errc::out_of_memory; }
    }
    replies_->answer(std::move(call));
}

}  // namespace rpcrdma::detail
