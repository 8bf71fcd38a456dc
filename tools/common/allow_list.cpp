#include "tools/common/allow_list.hpp"

#include "tools/common/input.hpp"

#include <boost/asio/ip/address.hpp>
#include <boost/asio/ip/network_v4.hpp>
#include <boost/asio/ip/network_v6.hpp>
#include <fmt/core.h>

#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>
#include <stdexcept>
#include <variant>

namespace tools {
namespace {

namespace ip = boost::asio::ip;
using network = std::variant<ip::network_v4, ip::network_v6>;

constexpr unsigned short ipv4_bits = 32;
constexpr unsigned short ipv6_bits = 128;

// NOLINTNEXTLINE(bugprone-exception-escape): each family is checked first, and each prefix was when it was read.
bool contains(const network& allowed, const ip::address& host) noexcept {
    if (const auto* v4 = std::get_if<ip::network_v4>(&allowed); v4 != nullptr && host.is_v4()) {
        return ip::network_v4{host.to_v4(), v4->prefix_length()}.network() == v4->network();
    }
    if (const auto* v6 = std::get_if<ip::network_v6>(&allowed); v6 != nullptr && host.is_v6()) {
        return ip::network_v6{host.to_v6(), v6->prefix_length()}.network() == v6->network();
    }
    return false;
}

/// An IPv4-mapped address stands for its IPv4 address (RFC 4291, section 2.5.5.2).
// NOLINTNEXTLINE(bugprone-exception-escape): the family is checked first.
ip::address unmapped(const ip::address& host) noexcept {
    if (host.is_v6() && host.to_v6().is_v4_mapped()) { return ip::make_address_v4(ip::v4_mapped, host.to_v6()); }
    return host;
}

network alone(const ip::address& host) {
    if (host.is_v4()) { return ip::network_v4{host.to_v4(), ipv4_bits}; }
    return ip::network_v6{host.to_v6(), ipv6_bits};
}

/// Takes an address with no zone, and allocates nothing.
std::optional<ip::address> read_address(std::string_view text) noexcept {
    std::array<char, INET6_ADDRSTRLEN> terminated{};
    if (text.size() >= terminated.size() || text.find('%') != std::string_view::npos) { return std::nullopt; }
    std::ranges::copy(text, terminated.begin());
    boost::system::error_code error;
    const ip::address host = ip::make_address(terminated.data(), error);
    return error ? std::nullopt : std::optional{host};
}

/// Reads a host's address as the system writes it, which may be with a zone or IPv4-mapped.
std::optional<ip::address> read_host(std::string_view text) noexcept {
    const auto host = read_address(text.substr(0, text.find('%')));
    return host ? std::optional{unmapped(*host)} : std::nullopt;
}

[[noreturn]] void refuse_entry(std::string_view entry, std::string_view reason = {}) {
    throw std::invalid_argument{
        fmt::format("'{}' is not an address, a network such as 192.0.2.0/24 or 2001:db8::/64, or a host's name{}{}",
                    entry, reason.empty() ? "" : " that resolves: ", reason)};
}

ip::network_v4 with_mask(const ip::address_v4& host, std::string_view text) {
    try {
        if (const auto mask = read_address(text); mask && mask->is_v4()) { return {host, mask->to_v4()}; }
    } catch (const std::logic_error&) {  // NOLINT(bugprone-empty-catch): Asio's complaint does not quote the mask.
    }
    throw std::invalid_argument{
        fmt::format("'{}' is not a mask such as 255.255.255.0, whose ones all come first", text)};
}

network with_prefix(const ip::address& written, std::string_view prefix) {
    const ip::address host = unmapped(written);
    if (host.is_v6()) {
        return ip::network_v6{host.to_v6(), static_cast<unsigned short>(parse_number(prefix, 0, ipv6_bits))};
    }
    if (prefix.find('.') != std::string_view::npos) { return with_mask(host.to_v4(), prefix); }
    const unsigned mapping_bits = written.is_v6() ? ipv6_bits - ipv4_bits : 0;
    const std::uint64_t bits = parse_number(prefix, mapping_bits, mapping_bits + ipv4_bits) - mapping_bits;
    return ip::network_v4{host.to_v4(), static_cast<unsigned short>(bits)};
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
        // A failure that may pass is no fault of the command line, so systemd starts the server again.
        if (error == EAI_AGAIN || error == EAI_MEMORY || error == EAI_SYSTEM) {
            throw std::runtime_error{fmt::format("--allow: cannot look '{}' up: {}", name, ::gai_strerror(error))};
        }
        refuse_entry(name, ::gai_strerror(error));
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{first, ::freeaddrinfo};
    std::vector<network> hosts;
    for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
        std::array<char, NI_MAXHOST> text{};
        ::getnameinfo(each->ai_addr, each->ai_addrlen, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
        if (const auto host = read_host(text.data())) { hosts.push_back(alone(*host)); }
    }
    return hosts;
}

std::vector<network> networks_of(const std::string& entry) {
    if (entry == "*") { return {ip::network_v4{}, ip::network_v6{}}; }
    if (is_host_name(entry)) { return resolve(entry); }
    const std::size_t slash = entry.find('/');
    std::string_view numbers = std::string_view{entry}.substr(0, slash);
    if (numbers.starts_with('[') && numbers.ends_with(']')) { numbers = numbers.substr(1, numbers.size() - 2); }
    const auto host = read_address(numbers);
    if (!host) { refuse_entry(entry); }
    return {slash == std::string::npos ? alone(unmapped(*host)) : with_prefix(*host, entry.substr(slash + 1))};
}

}  // namespace

struct allow_list::entry {
    std::string name;
    std::vector<network> networks;
};

void allow_list::add(std::string_view entries) {
    constexpr std::string_view separators = ", \t\r\n";
    std::vector<std::shared_ptr<const entry>> added;
    for (std::size_t start = entries.find_first_not_of(separators); start != std::string_view::npos;) {
        const std::size_t end = entries.find_first_of(separators, start);
        const std::string name{entries.substr(start, end - start)};
        std::vector<network> networks = networks_of(name);
        added.push_back(std::make_shared<const entry>(entry{name, std::move(networks)}));
        start = entries.find_first_not_of(separators, end);
    }
    if (added.empty()) { refuse_entry(entries); }
    entries_.insert(entries_.end(), added.begin(), added.end());
}

bool allow_list::allows(std::string_view host) const noexcept {
    const auto client = read_host(host);
    if (!client) { return false; }
    if (entries_.empty()) { return client->is_loopback(); }
    const auto has_client = [&](const network& allowed) { return contains(allowed, *client); };
    return std::ranges::any_of(entries_,
                               [&](const auto& each) { return std::ranges::any_of(each->networks, has_client); });
}

std::vector<std::string> allow_list::names() const {
    if (entries_.empty()) { return {"127.0.0.0/8", "::1"}; }
    std::vector<std::string> all(entries_.size());
    std::ranges::transform(entries_, all.begin(), &entry::name);
    return all;
}

std::vector<std::string> allow_list::warnings() const {
    std::vector<std::string> all;
    for (const auto& each : entries_) {
        for (const ip::address& unspecified : {ip::address{ip::address_v4{}}, ip::address{ip::address_v6{}}}) {
            if (std::ranges::count(each->networks, alone(unspecified)) > 0) {
                all.push_back(fmt::format("'{}' is one address, which no client has; for every host write {}/0, or '*'",
                                          each->name, unspecified.to_string()));
            }
        }
    }
    return all;
}

}  // namespace tools
