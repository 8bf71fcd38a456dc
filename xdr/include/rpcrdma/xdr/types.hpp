#pragma once
/// The XDR types that C++ has no word for. codec.hpp maps all of them.

#include <rpcrdma/xdr/bytes.hpp>
#include <rpcrdma/xdr/wire.hpp>

#include <cstdint>
#include <utility>
#include <vector>

namespace rpcrdma::xdr {

/// XDR's `void`.
struct none {
    bool operator==(const none&) const = default;
};

/// An opaque, string or array `T` of at most `Bound` elements. It is used as a `T`; the codec checks the bound.
template <class T, std::uint32_t Bound>
struct bounded : T {
    using T::T;
    bounded() = default;
    bounded(T value) : T(std::move(value)) {}
};

/// A DDP-eligible opaque or string, which may travel in a chunk of its own (RFC 8166, section 3.4.2). It is used as a
/// `T`.
template <class T = bytes, std::uint32_t Bound = unbounded>
struct eligible : T {
    using T::T;
    eligible() = default;
    eligible(T value) : T(std::move(value)) {}
};

/// One opaque that lies in several pieces, such as the pages of a cache. It decodes as one piece or as none, or as
/// the pieces that server_options::scatter_chunk chose.
struct scattered : std::vector<bytes> {
    using std::vector<bytes>::vector;
};

/// `struct entry { T value; entry *next; } *` (RFC 4506, section 4.19), held flat and coded without recursion.
template <class T>
struct list : std::vector<T> {
    using std::vector<T>::vector;
};

}  // namespace rpcrdma::xdr
