#pragma once
/// XDR types as an Upper-Layer Binding (ULB) needs to know them: well enough to pass over them, and to notice the
/// eligible items.

#include <rpcrdma/xdr/decoder.hpp>

namespace rpcrdma::ulb {

/// A way through arguments or results, which ends once it has met the eligible items that it is looking for.
struct walk {
    [[nodiscard]] bool goes_on() const noexcept { return in.ok() && found.size() < wanted; }

    xdr::decoder in;
    std::size_t wanted;
    /// Their positions mean something only where they are in the stream.
    boost::container::small_vector<xdr::buffer::item, 2> found = {};
};

/// Passes over one value. Each shape below has one, named `pass`.
using passer = void (*)(walk&);

struct unknown {
    static void pass(walk& way) { way.in.fail(xdr::errc::bad_discriminant); }
};

struct opaque {
    static void pass(walk& way) { static_cast<void>(way.in.get_view()); }
};

struct eligible {
    static void pass(walk& way) {
        const std::size_t position = way.in.offset() + xdr::word_bytes;
        const std::size_t length = way.in.skip_item();
        if (way.in.ok()) { way.found.push_back({position, length}); }
    }
};

template <std::size_t Count>
struct words {
    static void pass(walk& way) { static_cast<void>(way.in.get_fixed(Count * xdr::word_bytes)); }
};

template <class... Members>
struct all {
    static void pass(walk& way) { (Members::pass(way), ...); }
};

template <class Element>
struct array {
    static void pass(walk& way) {
        for (std::uint32_t left = way.in.get_count(); left > 0 && way.in.ok(); --left) { Element::pass(way); }
    }
};

template <class Value>
struct optional {
    static void pass(walk& way) {
        if (way.in.get_bool()) { Value::pass(way); }
    }
};

template <class Element>
struct list {
    static void pass(walk& way) {
        while (way.in.get_bool()) { Element::pass(way); }
    }
};

template <std::uint32_t Discriminant, class Value>
struct arm : Value {
    static constexpr std::uint32_t discriminant = Discriminant;
};

template <class Default, class... Arms>
struct choice {
    static void pass(walk& way) {
        const std::uint32_t discriminant = way.in.get_u32();
        passer chosen = Default::pass;
        ((chosen = Arms::discriminant == discriminant ? Arms::pass : chosen), ...);
        chosen(way);
    }
};

using nothing = words<0>;
using word = words<1>;
using hyper = words<2>;

/// Returns the count that follows `Before` in the arguments, or 0.
template <class Before>
std::size_t count_after(const xdr::message& arguments) {
    walk way{xdr::decoder{arguments}, SIZE_MAX};
    Before::pass(way);
    return way.in.get_u32();
}

}  // namespace rpcrdma::ulb
