#pragma once
/// The attributes in the results of NFSv3's READ (RFC 1813, section 3.3.6).
///
/// A server may leave them out. But Linux's client learns the size of the inline part from a mount's first successful
/// READ, and copies what a later reply has beyond that size over the start of the data. So every reply of a
/// mount must have them, or none.

#include "binding.hpp"

#include <optional>

namespace gateway::read_reply {

/// Whether the results are a success with no attributes.
bool lacks_attributes(const xdr::bytes& results) noexcept;

/// The arguments of a GETATTR of the file that a READ names.
xdr::buffer getattr_arguments(const xdr::buffer& read_arguments);

/// Adds a GETATTR's attributes to results that lack them, or else gives its failure. Empty if its results do not parse.
std::optional<xdr::bytes> with_attributes(const xdr::bytes& results, const xdr::bytes& getattr_results);

/// Takes the attributes out of a success. It overwrites their end in place, so that the data is not copied.
xdr::bytes without_attributes(const xdr::bytes& results);

}  // namespace gateway::read_reply
