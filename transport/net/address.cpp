#include "transport/net/socket_address.hpp"

#include <rpcrdma/address.hpp>
#include <rpcrdma/error.hpp>

#include <algorithm>
#include <charconv>

namespace rpcrdma {
namespace {

constexpr std::size_t max_host_bytes = 255;

char to_lower(char letter) noexcept {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

bool is_host(std::string_view host, std::string_view punctuation) noexcept {
    return !host.empty() && host.size() <= max_host_bytes && std::ranges::all_of(host, [&](char letter) {
        letter = to_lower(letter);
        return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') ||
               punctuation.find(letter) != std::string_view::npos;
    });
}

/// Takes the host from the front of `text`.
std::optional<std::string_view> take_host(std::string_view& text) noexcept {
    if (text.starts_with('[')) {
        const std::size_t close = text.find(']');
        if (close == std::string_view::npos) { return std::nullopt; }
        const std::string_view host = text.substr(1, close - 1);
        text.remove_prefix(close + 1);
        const bool is_ipv6 = is_host(host, ":.%-_") && host.find(':') != std::string_view::npos;
        return is_ipv6 ? std::optional{host} : std::nullopt;
    }
    // Without brackets there is no telling where an IPv6 address ends and its port starts.
    if (std::ranges::count(text, ':') > 1) { return std::nullopt; }
    const std::string_view host = text.substr(0, text.find(':'));
    text.remove_prefix(host.size());
    return is_host(host, ".-_") ? std::optional{host} : std::nullopt;
}

}  // namespace

std::string_view to_string(transport kind) noexcept {
    switch (kind) {
    case transport::rdma: return "rdma";
    case transport::verbs: return "verbs";
    case transport::iwarp: return "iwarp";
    case transport::tcp: return "tcp";
    }
    return "unknown";
}

std::optional<transport> parse_transport(std::string_view name) noexcept {
    for (const transport kind : {transport::rdma, transport::verbs, transport::iwarp, transport::tcp}) {
        if (std::ranges::equal(name, to_string(kind), {}, to_lower)) { return kind; }
    }
    return std::nullopt;
}

result<address> parse_address(std::string_view url) {
    constexpr std::string_view separator = "://";
    const std::size_t scheme_end = url.find(separator);
    const auto scheme = parse_transport(url.substr(0, scheme_end));
    if (scheme_end == std::string_view::npos || !scheme) { return errc::bad_scheme; }
    url.remove_prefix(scheme_end + separator.size());
    if (url.ends_with('/')) { url.remove_suffix(1); }

    const auto host = take_host(url);
    if (!host || url.find('/') != std::string_view::npos) { return errc::bad_address; }
    address parsed{.scheme = *scheme, .host = std::string{*host}};
    if (url.empty()) { return parsed; }
    if (!url.starts_with(':')) { return errc::bad_address; }

    const char* const end = url.data() + url.size();
    const auto [stop, failure] = std::from_chars(url.data() + 1, end, parsed.port);
    if (failure != std::errc{} || stop != end) { return errc::bad_port; }
    return parsed;
}

std::string to_string(const address& where) {
    const bool is_ipv6 = where.host.find(':') != std::string::npos;
    std::string url{to_string(where.scheme)};
    url.append(is_ipv6 ? "://[" : "://").append(where.host).append(is_ipv6 ? "]:" : ":");
    return url.append(std::to_string(where.port));
}

std::optional<sockaddr_storage> to_sockaddr(const address& where) {
    const auto numeric = detail::socket_address::numeric(where.host, where.port);
    return numeric ? std::optional{numeric->storage()} : std::nullopt;
}

}  // namespace rpcrdma
