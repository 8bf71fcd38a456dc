#pragma once

#include <rpcrdma/xdr/codec.hpp>

namespace rpcrdma {

/// Results that can be sent any number of times, as a slot of an NFSv4.1 session needs (RFC 5661, section 2.10.6). Give
/// it to request::reply(), which lays it out for that call's own chunks, on whichever connection or transport.
///
/// It holds one copy on the heap, which copies of it share. While nobody changes it, any thread may use it.
class saved_reply {
public:
    saved_reply() noexcept = default;
    /// Copies encoded results, with their DDP-eligible items.
    explicit saved_reply(const xdr::buffer& encoded) : encoded_{encoded.clone()} {}
    /// Encodes results, and fails as xdr::encode() does.
    template <class Results>
    [[nodiscard]] static result<saved_reply> of(const Results& results) {
        const result<xdr::buffer> encoded = xdr::encode(results);
        if (!encoded) { return encoded.error(); }
        return saved_reply{*encoded};
    }

    /// Returns the size of the results, which is also the memory that it holds.
    [[nodiscard]] std::size_t size() const noexcept { return encoded_.size(); }
    [[nodiscard]] const xdr::buffer& encoded() const noexcept { return encoded_; }

private:
    xdr::buffer encoded_;
};

template <>
struct xdr::codec<saved_reply> {
    static void encode(encoder& out, const saved_reply& saved) { out.put(saved.encoded()); }
};

}  // namespace rpcrdma
