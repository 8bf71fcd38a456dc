#pragma once

#include <rpcrdma/xdr/decoder.hpp>
#include <rpcrdma/xdr/encoder.hpp>
#include <rpcrdma/xdr/types.hpp>

#include <boost/mp11/algorithm.hpp>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <type_traits>
#include <variant>

namespace rpcrdma::xdr {

/// The arm that holds a `T` for each of these discriminants.
template <class T, auto... Cases>
struct arm {
    using type = T;
    template <class Discriminant>
    static constexpr bool takes(Discriminant value) noexcept {
        return ((value == static_cast<Discriminant>(Cases)) || ...);
    }
};

/// The arm for every other discriminant. It comes last.
template <class T = none>
struct default_arm {
    using type = T;
    static constexpr bool takes(auto /*value*/) noexcept { return true; }
};

/// A discriminated union (RFC 4506, section 4.15):
///
///     using read_result = union_of<status, arm<read_ok, status::ok>, default_arm<read_failed>>;
///     read_result result{status::ok, read_ok{...}};
///     if (const auto* ok = result.get_if<read_ok>()) { ... }
template <class Discriminant, class... Arms>
class union_of {
public:
    /// Holds the arm for a discriminant of 0. If there is none, it does not encode until it is assigned to.
    union_of() { select(Discriminant{}); }
    /// Holds that arm's default value. Throws std::invalid_argument if there is no such arm.
    explicit union_of(Discriminant which) {
        if (!select(which)) { throw std::invalid_argument{"rpcrdma::xdr::union_of: no arm has that discriminant"}; }
    }
    /// Throws std::invalid_argument unless that discriminant's arm holds a `T`.
    template <class T>
        requires(std::is_same_v<T, typename Arms::type> || ...)
    union_of(Discriminant which, T value) : union_of{which} {
        T* held = get_if<T>();
        if (held == nullptr) { throw std::invalid_argument{"rpcrdma::xdr::union_of: that arm holds another type"}; }
        *held = std::move(value);
    }

    [[nodiscard]] Discriminant discriminant() const noexcept { return discriminant_; }

    /// Returns null unless the present arm holds a `T`.
    template <class T>
    [[nodiscard]] const T* get_if() const noexcept {
        return std::get_if<T>(&value_);
    }
    template <class T>
    [[nodiscard]] T* get_if() noexcept {
        return std::get_if<T>(&value_);
    }

    bool operator==(const union_of&) const = default;

private:
    friend struct codec<union_of>;

    static constexpr std::size_t arm_for(Discriminant which) noexcept {
        const std::array takes{Arms::takes(which)...};
        return static_cast<std::size_t>(std::ranges::find(takes, true) - takes.begin());
    }

    bool select(Discriminant which) {
        const std::size_t index = arm_for(which);
        if (index == sizeof...(Arms)) { return false; }
        boost::mp11::mp_with_index<sizeof...(Arms)>(
            index, [this](auto constant) { value_.template emplace<boost::mp11::mp_at<types, decltype(constant)>>(); });
        discriminant_ = which;
        return true;
    }

    using types = std::variant<typename Arms::type...>;

    Discriminant discriminant_{};
    boost::mp11::mp_unique<types> value_;
};

template <class Discriminant, class... Arms>
struct codec<union_of<Discriminant, Arms...>> {
    using type = union_of<Discriminant, Arms...>;

    static void encode(encoder& out, const type& value) {
        if (type::arm_for(value.discriminant_) == sizeof...(Arms)) {
            out.fail(errc::bad_discriminant);
            return;
        }
        out.put(value.discriminant_);
        std::visit([&](const auto& held) { out.put(held); }, value.value_);
    }
    static void decode(decoder& in, type& value) {
        if (!value.select(in.get<Discriminant>())) {
            in.fail(errc::bad_discriminant);
            return;
        }
        std::visit([&](auto& held) { in.get(held); }, value.value_);
    }
};

}  // namespace rpcrdma::xdr
