#include "tools/common/allow_list.hpp"

#include "tools/common/input.hpp"

#include <fmt/core.h>

#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <memory>
#include <optional>
#include <stdexcept>

namespace tools {
namespace {

using network = allow_list::network;

constexpr unsigned ipv4_bits = 32;
constexpr unsigned ipv6_bits = 128;
/// What an IPv4-mapped IPv6 address starts with (RFC 4291, section 2.5.5.2).
constexpr network ipv4_mapped{true, {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}, ipv6_bits - ipv4_bits};
constexpr std::array loopback{network{false, {127}, 8},
                              network{true, {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}, ipv6_bits}};

bool contains(const network& outer, const network& inner) noexcept {
    const std::size_t whole = outer.prefix_bits / 8;
    const unsigned rest = outer.prefix_bits % 8;
    return outer.is_ipv6 == inner.is_ipv6 && outer.prefix_bits <= inner.prefix_bits &&
           std::equal(inner.address.data(), inner.address.data() + whole, outer.address.data()) &&
           (rest == 0 || (inner.address[whole] ^ outer.address[whole]) >> (8 - rest) == 0);
}

network unmapped(const network& given) noexcept {
    if (!contains(ipv4_mapped, given)) { return given; }
    network plain{.prefix_bits = given.prefix_bits - ipv4_mapped.prefix_bits};
    std::copy_n(given.address.end() - ipv4_bits / 8, ipv4_bits / 8, plain.address.begin());
    return plain;
}

/// The network of that address alone.
std::optional<network> read_address(std::string_view text) noexcept {
    std::array<char, INET6_ADDRSTRLEN> terminated{};
    if (text.size() >= terminated.size()) { return std::nullopt; }
    std::ranges::copy(text, terminated.begin());
    network host{.is_ipv6 = text.find(':') != std::string_view::npos};
    host.prefix_bits = host.is_ipv6 ? ipv6_bits : ipv4_bits;
    if (::inet_pton(host.is_ipv6 ? AF_INET6 : AF_INET, terminated.data(), host.address.data()) != 1) {
        return std::nullopt;
    }
    return host;
}

[[noreturn]] void refuse_entry(std::string_view entry, std::string_view reason = {}) {
    throw std::invalid_argument{
        fmt::format("'{}' is not an address, a network such as 192.0.2.0/24 or 2001:db8::/64, or a host's name{}{}",
                    entry, reason.empty() ? "" : " that resolves: ", reason)};
}

unsigned bits_of_mask(std::string_view text) {
    if (in_addr mask{}; ::inet_pton(AF_INET, std::string{text}.c_str(), &mask) == 1) {
        const std::uint32_t bits = ntohl(mask.s_addr);
        if (std::countl_one(bits) == std::popcount(bits)) { return static_cast<unsigned>(std::popcount(bits)); }
    }
    throw std::invalid_argument{
        fmt::format("'{}' is not a mask such as 255.255.255.0, whose ones all come first", text)};
}

network with_prefix(const network& host, std::string_view prefix) {
    const bool is_ipv4 = !unmapped(host).is_ipv6;
    network made = host;
    if (is_ipv4 && prefix.find('.') != std::string_view::npos) {
        made.prefix_bits = host.prefix_bits - ipv4_bits + bits_of_mask(prefix);
    } else {
        const unsigned least = is_ipv4 ? host.prefix_bits - ipv4_bits : 0;
        made.prefix_bits = static_cast<unsigned>(parse_number(prefix, least, host.prefix_bits));
    }
    return made;
}

/// The resolver would read 192.0.2 as 192.0.0.2, so a name may not end in a number (RFC 1123, section 2.1).
bool is_host_name(const std::string& text) {
    const auto is_legal = [](unsigned char each) {
        return std::isalnum(each) != 0 || each == '-' || each == '_' || each == '.';
    };
    in_addr number{};
    return std::ranges::all_of(text, is_legal) && text.find_first_not_of("0123456789.") != std::string::npos &&
           ::inet_aton(text.c_str(), &number) == 0;
}

std::vector<network> resolve(const std::string& name) {
    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;
    addrinfo* first = nullptr;
    if (const int error = ::getaddrinfo(name.c_str(), nullptr, &hints, &first); error != 0) {
        refuse_entry(name, ::gai_strerror(error));
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{first, ::freeaddrinfo};
    std::vector<network> hosts;
    for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
        std::array<char, NI_MAXHOST> text{};
        ::getnameinfo(each->ai_addr, each->ai_addrlen, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
        const std::string_view numbers{text.data()};
        if (const auto host = read_address(numbers.substr(0, numbers.find('%')))) { hosts.push_back(unmapped(*host)); }
    }
    return hosts;
}

std::vector<network> networks_of(const std::string& entry) {
    if (entry == "*") { return {network{.is_ipv6 = false}, network{.is_ipv6 = true}}; }
    if (is_host_name(entry)) { return resolve(entry); }
    const std::size_t slash = entry.find('/');
    std::string_view numbers = std::string_view{entry}.substr(0, slash);
    if (numbers.starts_with('[') && numbers.ends_with(']')) { numbers = numbers.substr(1, numbers.size() - 2); }
    const auto host = read_address(numbers);
    if (!host) { refuse_entry(entry); }
    return {unmapped(slash == std::string::npos ? *host : with_prefix(*host, entry.substr(slash + 1)))};
}

}  // namespace

void allow_list::add(std::string_view entries) {
    constexpr std::string_view separators = ", \t\r\n";
    std::vector<entry> added;
    for (std::size_t start = entries.find_first_not_of(separators); start != std::string_view::npos;) {
        const std::size_t end = entries.find_first_of(separators, start);
        const std::string name{entries.substr(start, end - start)};
        std::vector<network> networks = networks_of(name);
        added.push_back({name, std::move(networks)});
        start = entries.find_first_not_of(separators, end);
    }
    if (added.empty()) { refuse_entry(entries); }
    entries_.insert(entries_.end(), added.begin(), added.end());
}

bool allow_list::allows(std::string_view host) const noexcept {
    const auto client = read_address(host.substr(0, host.find('%')));
    if (!client) { return false; }
    const auto has_client = [&](const network& allowed) { return contains(allowed, unmapped(*client)); };
    if (entries_.empty()) { return std::ranges::any_of(loopback, has_client); }
    return std::ranges::any_of(entries_,
                               [&](const entry& each) { return std::ranges::any_of(each.networks, has_client); });
}

std::vector<std::string> allow_list::names() const {
    if (entries_.empty()) { return {"127.0.0.0/8", "::1"}; }
    std::vector<std::string> all(entries_.size());
    std::ranges::transform(entries_, all.begin(), &entry::name);
    return all;
}

std::vector<std::string> allow_list::warnings() const {
    std::vector<std::string> all;
    for (const auto& [name, networks] : entries_) {
        for (const network& each : networks) {
            if (each == network{each.is_ipv6, {}, each.is_ipv6 ? ipv6_bits : ipv4_bits}) {
                all.push_back(fmt::format("'{}' is one address, which no client has; for every host write {}/0, or '*'",
                                          name, each.is_ipv6 ? "::" : "0.0.0.0"));
            }
        }
    }
    return all;
}

}  // namespace tools
