#include "tools/common/input.hpp"

#include <fmt/core.h>

#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <span>
#include <stdexcept>

namespace tools {
namespace {

struct named_value {
    std::string_view name;
    std::uint64_t value;
};

constexpr std::uint64_t kibi = 1024;
constexpr auto count_units = std::to_array<named_value>({{"", 1}, {"k", 1000}, {"m", 1'000'000}, {"g", 1'000'000'000}});
constexpr auto size_units = std::to_array<named_value>({{"", 1},
                                                        {"b", 1},
                                                        {"k", kibi},
                                                        {"ki", kibi},
                                                        {"kib", kibi},
                                                        {"m", kibi << 10U},
                                                        {"mi", kibi << 10U},
                                                        {"mib", kibi << 10U},
                                                        {"g", kibi << 20U},
                                                        {"gi", kibi << 20U},
                                                        {"gib", kibi << 20U}});
constexpr auto time_units = std::to_array<named_value>({{"", 1000},
                                                        {"ms", 1},
                                                        {"s", 1000},
                                                        {"sec", 1000},
                                                        {"seconds", 1000},
                                                        {"m", 60'000},
                                                        {"min", 60'000},
                                                        {"h", 3'600'000}});

template <class... Values>
[[noreturn]] void refuse(fmt::format_string<Values...> text, Values&&... values) {
    throw std::invalid_argument{fmt::format(text, std::forward<Values>(values)...)};
}

std::optional<std::uint64_t> look_up(std::span<const named_value> table, std::string_view name) {
    const auto found = std::ranges::find(table, name, &named_value::name);
    return found != table.end() ? std::optional{found->value} : std::nullopt;
}

/// Every limit is far below 2^53, so a double is exact wherever it matters. Empty if `text` is no such quantity.
std::optional<double> read_quantity(std::string_view text, std::span<const named_value> units) {
    const std::string lower = lower_case(text);
    const bool hex = lower.starts_with("0x");
    const char* const first = lower.data() + (hex ? 2 : 0);
    const char* const last = lower.data() + lower.size();
    if (hex ? std::isxdigit(static_cast<unsigned char>(*first)) == 0 : lower.find_first_of("0123456789.-") != 0) {
        return std::nullopt;
    }

    double number = 0;
    const auto [end, error] =
        std::from_chars(first, last, number, hex ? std::chars_format::hex : std::chars_format::general);
    if (error != std::errc{} || std::isnan(number)) { return std::nullopt; }
    const std::string_view unit{end, last};
    const auto scale = look_up(units, unit.starts_with(' ') ? unit.substr(1) : unit);
    return scale ? std::optional{number * static_cast<double>(*scale)} : std::nullopt;
}

std::uint64_t parse_whole(std::string_view text, std::span<const named_value> units, std::string_view expected,
                          std::uint64_t least, std::uint64_t most) {
    const auto value = read_quantity(text, units);
    if (!value) { refuse("'{}' is not {}", text, expected); }
    if (*value < static_cast<double>(least) || *value > static_cast<double>(most)) {
        refuse("'{}' is out of range; give {} to {}", text, least, most);
    }
    constexpr double rounding = 1e-6;  // As in 1.1k.
    if (std::abs(*value - std::round(*value)) > rounding) { refuse("'{}' is not a whole number", text); }
    return static_cast<std::uint64_t>(std::llround(*value));
}

rpcrdma::transport parse_scheme(std::string_view name) {
    const auto scheme = rpcrdma::parse_transport(name);
    if (!scheme) { refuse("the transport '{}' is not rdma, verbs, iwarp or tcp", name); }
    return *scheme;
}

bool is_ipv6(std::string_view text) {
    in6_addr ignored{};
    return ::inet_pton(AF_INET6, std::string{text.substr(0, text.find('%'))}.c_str(), &ignored) == 1;
}

/// `rdma` leaves the choice open between `verbs` and `iwarp`.
rpcrdma::transport reconcile(rpcrdma::transport named, rpcrdma::transport in_url, std::string_view url) {
    using enum rpcrdma::transport;
    if (named == in_url || (named == rdma && in_url != tcp)) { return in_url; }
    if (in_url != rdma || named == tcp) {
        refuse("the transport is {}, but '{}' names another", to_string(named), url);
    }
    return named;
}

}  // namespace

std::uint64_t parse_number(std::string_view text, std::uint64_t least, std::uint64_t most) {
    return parse_whole(text, std::span{count_units}.first(1), "a number such as 32 or 0x20", least, most);
}

std::uint64_t parse_count(std::string_view text, std::uint64_t least, std::uint64_t most) {
    return parse_whole(text, count_units, "a count such as 500, 10k or 0x100", least, most);
}

std::uint64_t parse_size(std::string_view text, std::uint64_t least, std::uint64_t most) {
    constexpr auto decimal_units = std::to_array<named_value>({{"kb", 1}, {"mb", 1}, {"gb", 1}});
    if (read_quantity(text, decimal_units)) {
        refuse("'{}' is ambiguous: it may count in 1000s or in 1024s; write '{}iB', or the number of bytes", text,
               text.substr(0, text.size() - 1));
    }
    return parse_whole(text, size_units, "a size such as 512, 4k, 1MiB or 0x1000", least, most);
}

std::chrono::milliseconds parse_time(std::string_view text) {
    constexpr double year_ms = 365.0 * 24 * 3'600'000;
    const auto time_ms = read_quantity(text, time_units);
    if (!time_ms) { refuse("'{}' is not a time such as 5, 0.5, 200ms or 2m", text); }
    if (*time_ms < 1 || *time_ms > year_ms) { refuse("'{}' is out of range; give 1 ms to a year", text); }
    return std::chrono::milliseconds{std::llround(*time_ms)};
}

std::uint8_t parse_dscp(std::string_view text) {
    const std::string name = lower_case(text);
    // RFC 2474, RFC 2597 and RFC 3246.
    for (std::uint8_t rank = 0; rank < 8; ++rank) {
        if (name == fmt::format("cs{}", rank)) { return static_cast<std::uint8_t>(8 * rank); }
        for (std::uint8_t drop = 1; drop <= 3 && rank >= 1 && rank <= 4; ++drop) {
            if (name == fmt::format("af{}{}", rank, drop)) { return static_cast<std::uint8_t>(8 * rank + 2 * drop); }
        }
    }
    try {
        return name == "ef" ? 46 : static_cast<std::uint8_t>(parse_number(text, 0, 63));
    } catch (const std::invalid_argument&) {
        throw std::invalid_argument{fmt::format(
            "'{}' is no DSCP; give 0 to 63, or a name such as cs3, af31 or ef, or a whole byte to --tos", text)};
    }
}

std::vector<rpcrdma::security> parse_levels(std::string_view text) {
    std::vector<rpcrdma::security> levels;
    for (std::size_t start = 0; start <= text.size();) {
        const std::size_t end = std::min(text.find_first_of(":,", start), text.size());
        const std::string_view name = text.substr(start, end - start);
        const auto level = rpcrdma::parse_security(lower_case(name));
        if (!level) {
            throw std::invalid_argument{fmt::format("'{}' is not one of krb5p, krb5i, krb5, sys, none", name)};
        }
        levels.push_back(*level);
        start = end + 1;
    }
    return levels;
}

std::string lower_case(std::string_view text) {
    std::string lower{text};
    std::ranges::transform(lower, lower.begin(),
                           [](unsigned char each) { return static_cast<char>(std::tolower(each)); });
    return lower;
}

rpcrdma::address parse_target(std::string_view transport, std::string_view host, std::optional<std::uint16_t> port) {
    constexpr std::string_view separator = "://";
    if (const auto end = transport.find(separator); host.empty() && end != std::string_view::npos) {
        host = std::exchange(transport, transport.substr(0, end));
    }
    rpcrdma::transport scheme = parse_scheme(transport);
    if (host.empty()) { refuse("a host or an address must follow '{}'", transport); }

    std::string_view rest = host;
    if (const auto end = host.find(separator); end != std::string_view::npos) {
        scheme = reconcile(scheme, parse_scheme(host.substr(0, end)), host);
        rest.remove_prefix(end + separator.size());
    }
    const bool bare_ipv6 = !rest.starts_with('[') && std::ranges::count(rest, ':') > 1;
    const std::string url =
        fmt::format("{}://{}{}{}", to_string(scheme), bare_ipv6 ? "[" : "", rest, bare_ipv6 ? "]" : "");
    auto target = rpcrdma::parse_address(url);
    if (bare_ipv6 && !is_ipv6(rest)) {
        refuse("'{}' is not an IPv6 address; with a port, write it as [::1]:20049", host);
    }
    if (!target) { refuse("'{}': {}", host, target.error().message()); }

    const std::size_t last_mark = url.find_last_of(":]");
    const bool has_port = last_mark > url.find(separator) && url[last_mark] == ':';
    if (port && has_port && *port != target->port) { refuse("--port is {}, but '{}' names another", *port, host); }
    target->port = port.value_or(target->port);
    return *target;
}

std::string parse_source(std::string_view text) {
    const bool has_brackets = text.starts_with('[') && text.ends_with(']');
    std::string host{has_brackets ? text.substr(1, text.size() - 2) : text};
    addrinfo hints{};
    hints.ai_flags = AI_NUMERICHOST;
    addrinfo* found = nullptr;
    if (::getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) {
        throw std::invalid_argument{
            fmt::format("'{}' is no IP address; give one that `ip address` shows, without its prefix length", text)};
    }
    ::freeaddrinfo(found);
    return host;
}

rpcrdma::address parse_url(std::string_view url) {
    if (url.find("://") == std::string_view::npos) {
        refuse("'{}' is not a URL such as rdma://[::]:20049 or tcp://0.0.0.0", url);
    }
    return parse_target(url, {}, {});
}

rpcrdma::address parse_listener(std::string_view text) {
    const std::string_view host = text.starts_with(':') ? "[::]" : text.find(':') == text.npos ? "127.0.0.1:" : "";
    const auto parsed = rpcrdma::parse_address(fmt::format("tcp://{}{}", host, text));
    if (!parsed || text.empty() || text.back() < '0' || text.back() > '9') {
        refuse("'{}' is not a port, or an address with one, such as 9100, :9100 or [::1]:9100", text);
    }
    return *parsed;
}

}  // namespace tools
