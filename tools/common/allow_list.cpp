#include "tools/common/allow_list.hpp"

#include "tools/common/input.hpp"

#include <fmt/core.h>

#include <arpa/inet.h>

#include <algorithm>
#include <stdexcept>

namespace tools {

void allow_list::add(std::string_view cidr) { named_.push_back(parse(cidr)); }

bool allow_list::allows(std::string_view host) const {
    const network client = parse(host.substr(0, host.find('%')));
    return std::ranges::any_of(networks(), [&](const network& allowed) {
        const std::size_t whole = allowed.prefix_bits / 8;
        const unsigned rest = allowed.prefix_bits % 8;
        return allowed.is_ipv6 == client.is_ipv6 &&
               std::equal(client.address.data(), client.address.data() + whole, allowed.address.data()) &&
               (rest == 0 || (client.address[whole] ^ allowed.address[whole]) >> (8 - rest) == 0);
    });
}

std::vector<std::string> allow_list::names() const {
    std::vector<std::string> all(networks().size());
    std::ranges::transform(networks(), all.begin(), &network::name);
    return all;
}

allow_list::network allow_list::parse(std::string_view cidr) {
    const std::size_t slash = cidr.find('/');
    std::string host{cidr.substr(0, slash)};
    if (host.starts_with('[') && host.ends_with(']')) { host = host.substr(1, host.size() - 2); }
    network made{.name = std::string{cidr}, .is_ipv6 = host.find(':') != std::string::npos};
    if (::inet_pton(made.is_ipv6 ? AF_INET6 : AF_INET, host.c_str(), made.address.data()) != 1) {
        throw std::invalid_argument{
            fmt::format("'{}' is not an address or a network, such as 192.0.2.0/24 or 2001:db8::/64", cidr)};
    }
    const unsigned all_bits = made.is_ipv6 ? 128 : 32;
    made.prefix_bits = slash == std::string_view::npos
                           ? all_bits
                           : static_cast<unsigned>(parse_number(cidr.substr(slash + 1), 0, all_bits));
    return made;
}

const std::vector<allow_list::network>& allow_list::networks() const {
    static const std::vector<network> loopback{parse("127.0.0.0/8"), parse("::1")};
    return named_.empty() ? loopback : named_;
}

}  // namespace tools
