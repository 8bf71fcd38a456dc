#include "read_reply.hpp"

#include <array>

namespace gateway::read_reply {
namespace {

constexpr std::uint32_t ok = 0;
constexpr std::size_t attribute_bytes = 21 * xdr::word_bytes;
/// The status, and whether attributes follow.
constexpr std::size_t head_bytes = 2 * xdr::word_bytes;

bool starts_with(const xdr::bytes& results, std::uint32_t status, bool has_attributes) noexcept {
    xdr::decoder in{results};
    return in.get_u32() == status && in.get_bool() == has_attributes && in.ok();
}

xdr::bytes join(std::uint32_t status, const xdr::bytes& attributes, const xdr::bytes& rest) {
    const xdr::bytes head = xdr::bytes::allocate(head_bytes);
    xdr::store(head.data(), status);
    xdr::store(head.data() + xdr::word_bytes, attributes.empty() ? 0U : 1U);
    xdr::buffer whole{head};
    whole.append(attributes);
    whole.append(rest);
    return whole.flatten();
}

xdr::bytes after(const xdr::bytes& all, std::size_t offset) noexcept { return all.slice(offset, all.size() - offset); }

}  // namespace

bool lacks_attributes(const xdr::bytes& results) noexcept { return starts_with(results, ok, false); }

xdr::buffer getattr_arguments(const xdr::buffer& read_arguments) {
    const xdr::bytes all = read_arguments.flatten();
    rpcrdma::ulb::walk way{xdr::decoder{all}, 0};
    rpcrdma::ulb::opaque::pass(way);
    return xdr::buffer{all.first(way.in.ok() ? way.in.offset() : 0)};
}

std::optional<xdr::bytes> with_attributes(const xdr::bytes& results, const xdr::bytes& getattr_results) {
    xdr::decoder in{getattr_results};
    const std::uint32_t status = in.get_u32();
    if (in.ok() && status != ok) { return join(status, {}, {}); }
    if (getattr_results.size() < xdr::word_bytes + attribute_bytes) { return std::nullopt; }
    return join(ok, getattr_results.slice(xdr::word_bytes, attribute_bytes), after(results, head_bytes));
}

xdr::bytes without_attributes(const xdr::bytes& results) {
    if (!starts_with(results, ok, true) || results.size() < head_bytes + attribute_bytes) { return results; }
    const xdr::bytes shorter = after(results, attribute_bytes);
    xdr::store(shorter.data(), ok);
    xdr::store(shorter.data() + xdr::word_bytes, 0U);
    return shorter;
}

}  // namespace gateway::read_reply
