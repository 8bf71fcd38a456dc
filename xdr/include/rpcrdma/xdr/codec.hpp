#pragma once
/// XDR (RFC 4506) for C++ types. docs/xdr.md has the table. For a type of your own, specialise:
///
///     template <>
///     struct rpcrdma::xdr::codec<my_type> {
///         static void encode(encoder& out, const my_type& value);
///         static void decode(decoder& in, my_type& value);
///     };

#include <rpcrdma/result.hpp>
#include <rpcrdma/xdr/decoder.hpp>
#include <rpcrdma/xdr/encoder.hpp>
#include <rpcrdma/xdr/types.hpp>
#include <rpcrdma/xdr/union.hpp>

#include <boost/pfr/core.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rpcrdma::detail {

template <class T, class... Candidates>
concept one_of = (std::same_as<T, Candidates> || ...);

/// The types that are `opaque<>` or `string<>` on the wire.
template <class T>
concept opaque = one_of<T, xdr::bytes, xdr::scattered, std::string, std::string_view, std::vector<std::byte>,
                        std::span<const std::byte>>;

template <opaque T>
void encode_counted(xdr::encoder& out, const T& value, std::uint32_t bound, xdr::placement place) {
    if constexpr (std::same_as<T, xdr::bytes>) {
        out.put_opaque(std::span{&value, 1}, bound, place);
    } else if constexpr (std::same_as<T, xdr::scattered>) {
        out.put_opaque(std::span<const xdr::bytes>{value}, bound, place);
    } else {
        out.put_opaque(std::as_bytes(std::span{value}), bound, place);
    }
}

template <opaque T>
void decode_counted(xdr::decoder& in, T& value, std::uint32_t bound, xdr::placement place) {
    if constexpr (std::same_as<T, xdr::bytes>) {
        value = in.get_opaque(bound, place);
    } else if constexpr (std::same_as<T, xdr::scattered>) {
        static_cast<std::vector<xdr::bytes>&>(value) = in.get_pieces(bound, place);
    } else {
        const std::span<const std::byte> view =
            place == xdr::placement::eligible ? in.get_opaque(bound, place).span() : in.get_view(bound);
        const auto* first = reinterpret_cast<const typename T::value_type*>(view.data());
        value = T(first, first + view.size());
    }
}

template <class T>
    requires(!std::same_as<T, std::byte>)
void encode_counted(xdr::encoder& out, const std::vector<T>& value, std::uint32_t bound, xdr::placement /*place*/) {
    if (value.size() > bound) {
        out.fail(xdr::errc::too_long);
        return;
    }
    out.put_u32(static_cast<std::uint32_t>(value.size()));
    for (const auto& element : value) { out.put<T>(element); }
}

template <class T>
    requires(!std::same_as<T, std::byte>)
void decode_counted(xdr::decoder& in, std::vector<T>& value, std::uint32_t bound, xdr::placement /*place*/) {
    value.clear();
    // Nothing is reserved: an element may be far larger in memory than on the wire.
    in.nested([&] {
        for (std::uint32_t left = in.get_count(bound); left > 0 && in.ok(); --left) { value.push_back(in.get<T>()); }
    });
}

/// The codec of whatever starts with a length.
template <class T, std::uint32_t Bound = xdr::unbounded, xdr::placement Place = xdr::placement::in_stream>
struct counted_codec {
    static void encode(xdr::encoder& out, const T& value) { encode_counted(out, value, Bound, Place); }
    static void decode(xdr::decoder& in, T& value) { decode_counted(in, value, Bound, Place); }
};

}  // namespace rpcrdma::detail

namespace rpcrdma::xdr {

/// A structure is its members in order. This serves any aggregate with no base class and no C array.
template <class T>
struct codec {
    static_assert(std::is_class_v<T> && std::is_aggregate_v<T>,
                  "this type has no XDR form: use a 32- or 64-bit integer, or specialise rpcrdma::xdr::codec");

    static void encode(encoder& out, const T& value) {
        boost::pfr::for_each_field(value, [&](const auto& member) { out.put(member); });
    }
    static void decode(decoder& in, T& value) {
        boost::pfr::for_each_field(value, [&](auto& member) { in.get(member); });
    }
};

template <>
struct codec<none> {
    static void encode(encoder& /*out*/, none /*value*/) noexcept {}
    static void decode(decoder& /*in*/, none& /*value*/) noexcept {}
};

template <>
struct codec<bool> {
    static void encode(encoder& out, bool value) { out.put_u32(value ? 1 : 0); }
    static void decode(decoder& in, bool& value) noexcept { value = in.get_bool(); }
};

template <class T>
    requires(std::is_arithmetic_v<T> && sizeof(T) == sizeof(std::uint32_t))
struct codec<T> {
    static void encode(encoder& out, T value) { out.put_u32(std::bit_cast<std::uint32_t>(value)); }
    static void decode(decoder& in, T& value) noexcept { value = std::bit_cast<T>(in.get_u32()); }
};

template <class T>
    requires(std::is_arithmetic_v<T> && sizeof(T) == sizeof(std::uint64_t))
struct codec<T> {
    static void encode(encoder& out, T value) { out.put_u64(std::bit_cast<std::uint64_t>(value)); }
    static void decode(decoder& in, T& value) noexcept { value = std::bit_cast<T>(in.get_u64()); }
};

/// Any value decodes, named or not, so that a newer peer's additions reach the application.
template <class T>
    requires std::is_enum_v<T>
struct codec<T> {
    static_assert(sizeof(T) == word_bytes, "an XDR enum has 32 bits");

    static void encode(encoder& out, T value) { out.put_u32(static_cast<std::uint32_t>(value)); }
    static void decode(decoder& in, T& value) noexcept { value = static_cast<T>(in.get<std::underlying_type_t<T>>()); }
};

template <std::size_t Size>
struct codec<std::array<std::byte, Size>> {
    static void encode(encoder& out, const std::array<std::byte, Size>& value) { out.put_fixed(value); }
    static void decode(decoder& in, std::array<std::byte, Size>& value) noexcept {
        std::ranges::copy(in.get_fixed(Size), value.begin());
    }
};

template <class T, std::size_t Size>
struct codec<std::array<T, Size>> {
    static void encode(encoder& out, const std::array<T, Size>& value) {
        for (const T& element : value) { out.put(element); }
    }
    static void decode(decoder& in, std::array<T, Size>& value) {
        for (T& element : value) { in.get(element); }
    }
};

template <detail::opaque T>
struct codec<T> : detail::counted_codec<T> {};

template <class T>
    requires(!std::same_as<T, std::byte>)
struct codec<std::vector<T>> : detail::counted_codec<std::vector<T>> {};

template <class T, std::uint32_t Bound>
struct codec<bounded<T, Bound>> : detail::counted_codec<T, Bound> {};

template <detail::opaque T, std::uint32_t Bound>
struct codec<eligible<T, Bound>> : detail::counted_codec<T, Bound, placement::eligible> {};

template <class T>
struct codec<std::optional<T>> {
    static void encode(encoder& out, const std::optional<T>& value) {
        out.put(value.has_value());
        if (value) { out.put(*value); }
    }
    static void decode(decoder& in, std::optional<T>& value) {
        value.reset();
        if (in.get_bool()) { value = in.get<T>(); }
    }
};

/// Optional data whose type contains itself.
template <class T>
struct codec<std::unique_ptr<T>> {
    static void encode(encoder& out, const std::unique_ptr<T>& value) {
        out.put(value != nullptr);
        if (value) { out.put(*value); }
    }
    static void decode(decoder& in, std::unique_ptr<T>& value) {
        value = in.get_bool() ? std::make_unique<T>() : nullptr;
        if (value) {
            in.nested([&] { in.get(*value); });
        }
    }
};

template <class T>
struct codec<list<T>> {
    static void encode(encoder& out, const list<T>& value) {
        for (const T& element : value) {
            out.put(true);
            out.put(element);
        }
        out.put(false);
    }
    static void decode(decoder& in, list<T>& value) {
        value.clear();
        in.nested([&] {
            while (in.get_bool()) { value.push_back(in.get<T>()); }
        });
    }
};

/// These two only encode. The other side decodes `bytes`.
template <>
struct codec<file_piece> {
    static void encode(encoder& out, const file_piece& value) { out.put_opaque(value); }
};

template <std::uint32_t Bound>
struct codec<eligible<file_piece, Bound>> {
    static void encode(encoder& out, const file_piece& value) { out.put_opaque(value, Bound, placement::eligible); }
};

/// Encodes raw XDR as it is.
template <>
struct codec<buffer> {
    static void encode(encoder& out, const buffer& value) { out.put_encoded(value); }
};

/// Takes all that is left of the stream, as raw XDR.
template <>
struct codec<message> {
    static void decode(decoder& in, message& value) { value = in.get_rest(); }
};

/// Encodes into heap memory.
template <class T>
result<buffer> encode(const T& value) {
    encoder out;
    out.put(value);
    if (out.error()) { return out.error(); }
    return out.finish();
}

/// Decodes from the front of `input`, a `bytes` or a `message`. Views in the result point into it.
template <class T, detail::one_of<bytes, message> Input>
result<T> decode(const Input& input) {
    decoder in{input};
    result<T> value{T{}};
    in.get(*value);
    if (const std::error_code error = in.finish()) { value = {boost::system::in_place_error, error}; }
    return value;
}

}  // namespace rpcrdma::xdr
