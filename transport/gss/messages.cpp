#include "transport/gss/messages.hpp"

#include <unistd.h>

#include <algorithm>

namespace rpcrdma {
namespace {

constexpr std::array<std::string_view, 5> security_names{"none", "sys", "krb5", "krb5i", "krb5p"};

}  // namespace

std::string_view to_string(security level) noexcept { return security_names[static_cast<std::size_t>(level)]; }

std::optional<security> parse_security(std::string_view name) noexcept {
    const auto* const found = std::ranges::find(security_names, name);
    if (found == security_names.end()) { return std::nullopt; }
    return static_cast<security>(found - security_names.begin());
}

namespace detail::gss {
namespace {

struct signed_body {
    xdr::bytes data;
    xdr::bytes signature;
};

std::array<std::byte, xdr::word_bytes> word_of(std::uint32_t number) noexcept {
    std::array<std::byte, xdr::word_bytes> word{};
    xdr::store(word.data(), number);
    return word;
}

/// Returns the body behind its sequence number, in one piece.
xdr::bytes numbered(std::uint32_t sequence, const xdr::buffer& body, const xdr::pool& memory) {
    xdr::bytes whole = memory.take(xdr::word_bytes + body.size());
    std::byte* next = put_words(whole.data(), sequence);
    for (const xdr::bytes& piece : body.pieces()) { next = std::ranges::copy(piece, next).out; }
    return whole;
}

std::optional<xdr::bytes> open(context& keys, service protection, const xdr::message& wrapped,
                               const xdr::pool& memory) {
    if (protection == service::privacy) {
        const auto token = xdr::decode<xdr::bytes>(wrapped);
        return token ? keys.decrypt(token->span(), memory) : std::nullopt;
    }
    const auto body = xdr::decode<signed_body>(wrapped);
    if (!body || !keys.verify(body->data.span(), body->signature.span())) { return std::nullopt; }
    return body->data;
}

}  // namespace

service service_of(security level) noexcept {
    switch (level) {
    case security::krb5p: return service::privacy;
    case security::krb5i: return service::integrity;
    default: return service::none;
    }
}

std::optional<security> level_of(service protection) noexcept {
    switch (protection) {
    case service::none: return security::krb5;
    case service::integrity: return security::krb5i;
    case service::privacy: return security::krb5p;
    }
    return std::nullopt;
}

xdr::bytes random_handle() {
    xdr::bytes handle = xdr::bytes::allocate(own_handle_bytes);
    if (::getentropy(handle.data(), handle.size()) != 0) { throw std::system_error{errno, std::system_category()}; }
    return handle;
}

opaque_auth encode(const credential& plain) {
    xdr::encoder out;
    out.put(plain);
    return {auth_flavor::rpcsec_gss, out.finish().flatten()};
}

std::optional<credential> decode_credential(const opaque_auth& encoded) {
    const auto plain = xdr::decode<credential>(xdr::message{.stream = encoded.body});
    return plain ? std::optional{*plain} : std::nullopt;
}

xdr::bytes signed_part(std::uint32_t xid, const call_target& target, const opaque_auth& credential) {
    xdr::bytes part = xdr::bytes::allocate(call_head_bytes + size_of(credential));
    put_auth(
        put_words(part.data(), xid, direction::call, rpc_version, target.program, target.version, target.procedure),
        credential);
    return part;
}

opaque_auth sign_number(context& keys, std::uint32_t number, xdr::encoder& out) {
    const std::optional<xdr::bytes> signature = keys.sign(word_of(number));
    if (!signature) { out.fail(errc::kerberos_failed); }
    return {auth_flavor::rpcsec_gss, signature.value_or(xdr::bytes{})};
}

bool verify_number(context& keys, std::uint32_t number, const opaque_auth& verifier) {
    return verifier.flavor == auth_flavor::rpcsec_gss && keys.verify(word_of(number), verifier.body.span());
}

xdr::buffer body_of(const xdr::buffer& message, std::size_t header_bytes) {
    xdr::buffer body;
    std::size_t to_skip = header_bytes;
    for (xdr::bytes piece : message.pieces()) {
        const std::size_t skipped = std::min(to_skip, piece.size());
        to_skip -= skipped;
        piece.remove_prefix(skipped);
        body.append(std::move(piece));
    }
    for (const xdr::buffer::item& each : message.items()) {
        body.mark_eligible(each.position - header_bytes, each.length);
    }
    return body;
}

void protect(context& keys, const credential& call, const xdr::buffer& body, const xdr::pool& memory,
             xdr::encoder& out) {
    if (call.protection == service::none) { return out.put_encoded(body); }
    const xdr::bytes plain = numbered(call.sequence, body, memory);
    const bool is_secret = call.protection == service::privacy;
    const std::optional<xdr::bytes> token = is_secret ? keys.encrypt(plain.span(), memory) : keys.sign(plain.span());
    if (!token) { return out.fail(errc::kerberos_failed); }
    if (!is_secret) { out.put(plain); }
    out.put(*token);
}

bool unprotect(context& keys, const credential& call, xdr::message& body, const xdr::pool& memory) {
    if (call.protection == service::none) { return true; }
    // Nothing would vouch for a chunk. The other items are the caller's buffers, for the decoder to copy to.
    const auto is_chunk = [](const xdr::placed_item& each) { return each.via != xdr::placed_item::route::stream; };
    if (std::ranges::any_of(body.items, is_chunk)) { return false; }
    std::optional<xdr::bytes> plain = open(keys, call.protection, xdr::message{.stream = body.stream}, memory);
    if (!plain || plain->size() < xdr::word_bytes || word_at(plain->data(), 0) != call.sequence) { return false; }
    plain->remove_prefix(xdr::word_bytes);
    body.stream = std::move(*plain);
    return true;
}

}  // namespace detail::gss
}  // namespace rpcrdma
