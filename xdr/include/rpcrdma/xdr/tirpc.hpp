#pragma once
/// libtirpc's xdr_*() routines, such as rpcgen writes, on our encoder and decoder.
///
/// A DDP-eligible item is named by the offset of its pointer in the routine's structure, such as
/// `offsetof(READ3res, READ3res_u.resok.data.data_val)`, in the order of the wire.

#include <rpcrdma/xdr/codec.hpp>

#include <rpc/xdr.h>

#include <array>
#include <memory>
#include <span>

namespace rpcrdma::xdr {

/// The data of eligible items is borrowed, and all else is copied. A routine that fails gives errc::bad_value.
RPCRDMA_API void encode_with(encoder& out, xdrproc_t routine, const void* value,
                             std::span<const std::size_t> eligible = {});
/// `value` starts zeroed, and is the caller's to give to xdr_free(), also after a failure.
RPCRDMA_API void decode_with(decoder& in, xdrproc_t routine, void* value,
                             std::span<const std::size_t> eligible = {}) noexcept;

/// A `T` that `Routine` codes, for use wherever a type of ours can be. One that is made from a `T` borrows what that
/// points to, which must last until a call completes or a reply has been given. One that is decoded owns it, together
/// with its copies, and frees what the routine allocated.
template <class T, auto Routine, std::size_t... Eligible>
class by_routine {
public:
    by_routine() = default;
    by_routine(const T& value) noexcept : value_{value} {}

    [[nodiscard]] const T& operator*() const noexcept { return value_; }
    [[nodiscard]] const T* operator->() const noexcept { return &value_; }

private:
    friend struct codec<by_routine>;

    static constexpr std::array<std::size_t, sizeof...(Eligible)> eligible{Eligible...};
    static xdrproc_t routine() noexcept { return reinterpret_cast<xdrproc_t>(reinterpret_cast<void (*)()>(Routine)); }

    struct decoded {
        decoded() = default;
        decoded(const decoded&) = delete;
        decoded& operator=(const decoded&) = delete;
        ~decoded() { ::xdr_free(routine(), static_cast<void*>(&value)); }

        T value{};
    };

    T value_{};
    std::shared_ptr<decoded> owned_;
};

template <class T, auto Routine, std::size_t... Eligible>
struct codec<by_routine<T, Routine, Eligible...>> {
    using type = by_routine<T, Routine, Eligible...>;

    static void encode(encoder& out, const type& from) {
        encode_with(out, type::routine(), static_cast<const void*>(&from.value_), type::eligible);
    }
    static void decode(decoder& in, type& to) {
        to.owned_ = std::make_shared<typename type::decoded>();
        decode_with(in, type::routine(), static_cast<void*>(&to.owned_->value), type::eligible);
        to.value_ = to.owned_->value;
    }
};

}  // namespace rpcrdma::xdr
