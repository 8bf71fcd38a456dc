#pragma once
/// What the templates of an API need to start a call and to finish it. Applications do not use this header.

#include <rpcrdma/call_options.hpp>
#include <rpcrdma/error.hpp>
#include <rpcrdma/reply.hpp>
#include <rpcrdma/xdr/codec.hpp>

#include <new>
#include <utility>

namespace rpcrdma::detail {

class requester;
struct call_slot;

struct call_outcome {
    std::error_code error;
    reply_header header;
    xdr::message results;
};

/// The type-erased completion of a call. It lives in the call's slot.
class call_completion {
public:
    virtual ~call_completion() = default;
    /// Destroys this object before it tells anyone, because the slot is free already.
    virtual void complete(call_outcome& outcome) = 0;
};

/// Cancels one call. It is valid until that call completes.
struct RPCRDMA_API call_canceller {
    /// Unless `even_if_sent`, it does nothing to a call that the server may have seen.
    void operator()(bool even_if_sent) const noexcept;

    requester* calls;
    call_slot* slot;
};

/// A call that is being put together. Unless it is started, destroying it frees its slot.
class RPCRDMA_API call_draft {
public:
    /// Takes a slot with `room_bytes` for the completion, which later calls use again.
    call_draft(requester& calls, std::uint32_t procedure, const call_options& options, std::size_t room_bytes);
    call_draft(const call_draft&) = delete;
    call_draft& operator=(const call_draft&) = delete;
    ~call_draft() {
        if (slot_ != nullptr) { withdraw(); }
    }

    [[nodiscard]] xdr::encoder& arguments() const noexcept { return arguments_; }
    [[nodiscard]] void* room() const noexcept { return room_; }
    [[nodiscard]] call_canceller canceller() const noexcept { return {&calls_, slot_}; }
    void start(const reply_bound& bound, bool resend, call_completion& completion) noexcept;

private:
    void withdraw() noexcept;

    requester& calls_;
    call_slot* slot_;
    xdr::encoder& arguments_;
    void* room_ = nullptr;
};

struct reply_access {
    template <class Results>
    static reply<Results> make(call_outcome& outcome) {
        return {outcome.error, std::move(outcome.header), std::move(outcome.results)};
    }
    template <class Results>
    static void fail(reply<Results>& made, std::error_code error) {
        made.error_ = error;
        if constexpr (requires { set_failed(*made); }) { set_failed(*made); }
    }
    static const xdr::message& storage_of(const auto& made) noexcept { return made.storage_; }
};

/// Sets `outcome.error` if the results do not decode.
template <class Results>
[[gnu::always_inline]] inline reply<Results> decode_reply(call_outcome& outcome) {
    reply<Results> made = reply_access::make<Results>(outcome);
    if (outcome.error) [[unlikely]] {
        reply_access::fail(made, outcome.error);
        return made;
    }
    try {
        xdr::decoder in{reply_access::storage_of(made)};
        in.get(*made);
        if (!in.finish()) { return made; }
    } catch (...) {  // NOLINT(bugprone-empty-catch): the call has run, as bad_results says.
    }
    outcome.error = errc::bad_results;
    *made = Results{};
    reply_access::fail(made, outcome.error);
    return made;
}

/// `Receiver` takes a std::error_code and a reply<Results>.
template <class Results, class Receiver>
class typed_completion final : public call_completion {
public:
    explicit typed_completion(Receiver receiver) : receiver_{std::move(receiver)} {}

    void complete(call_outcome& outcome) override {
        Receiver receiver = std::move(receiver_);
        this->~typed_completion();
        reply<Results> decoded = decode_reply<Results>(outcome);
        receiver(outcome.error, std::move(decoded));
    }

private:
    Receiver receiver_;
};

template <class Arguments, class Results>
reply_bound bound_of(const procedure<Arguments, Results>& called, const Arguments& arguments,
                     const call_options& options) {
    if (options.bound) { return *options.bound; }
    return called.bound != nullptr ? called.bound(arguments) : reply_bound{.other_bytes = called.max_reply_bytes};
}

template <class Arguments, class Results, class Receiver>
void start_call(requester& calls, const procedure<Arguments, Results>& called, const Arguments& arguments,
                const call_options& options, Receiver receiver) {
    using typed = typed_completion<Results, Receiver>;
    static_assert(alignof(typed) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);

    const reply_bound bound = bound_of(called, arguments, options);
    call_draft draft{calls, called.number, options, sizeof(typed)};
    draft.arguments().put(arguments);
    if constexpr (requires { receiver.allow(draft.canceller()); }) { receiver.allow(draft.canceller()); }
    draft.start(bound, options.resend.value_or(called.idempotent), *new (draft.room()) typed{std::move(receiver)});
}

}  // namespace rpcrdma::detail
