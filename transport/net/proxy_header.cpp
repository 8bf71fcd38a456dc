#include "transport/net/proxy_header.hpp"

#include <rpcrdma/error.hpp>

#include <boost/endian/arithmetic.hpp>

#include <netinet/in.h>

#include <array>
#include <cstring>

namespace rpcrdma::detail::proxy_header {
namespace {

constexpr std::array<char, 12> signature{'\r', '\n', '\r', '\n', '\0', '\r', '\n', 'Q', 'U', 'I', 'T', '\n'};

/// The high half of each is the version.
enum class command : std::uint8_t { local = 0x20, proxy = 0x21 };
enum class protocol : std::uint8_t { unspecified = 0x00, tcp4 = 0x11, tcp6 = 0x21 };

struct fixed_part {
    std::array<char, 12> magic;
    command order;
    protocol kind;
    boost::endian::big_uint16_t rest_bytes;
};
static_assert(sizeof(fixed_part) == start_bytes);

template <class Host>
struct ends {
    Host source;
    Host destination;
    boost::endian::big_uint16_t source_port;
    boost::endian::big_uint16_t destination_port;
};
static_assert(sizeof(ends<in_addr>) == 12 && sizeof(ends<in6_addr>) == 36);

template <class Part>
Part load(const void* from) noexcept {
    Part part;
    std::memcpy(&part, from, sizeof part);
    return part;
}

in_addr ipv4_of(const socket_address& where) noexcept { return load<sockaddr_in>(where.data()).sin_addr; }

/// An IPv4 address is mapped.
in6_addr ipv6_of(const socket_address& where) noexcept {
    if (where.family() == AF_INET6) { return load<sockaddr_in6>(where.data()).sin6_addr; }
    return load<in6_addr>(std::array<std::uint32_t, 4>{0, 0, htonl(0xffff), ipv4_of(where).s_addr}.data());
}

template <class Host>
std::vector<std::byte> header_of(protocol kind, const ends<Host>& both) {
    const fixed_part fixed{signature, command::proxy, kind, sizeof both};
    std::vector<std::byte> whole(sizeof fixed + sizeof both);
    std::memcpy(whole.data(), &fixed, sizeof fixed);
    std::memcpy(&whole[sizeof fixed], &both, sizeof both);
    return whole;
}

template <class Address, class Host>
result<socket_address> source_of(std::span<const std::byte> rest, Address empty, Host Address::* host) noexcept {
    if (rest.size() < sizeof(ends<Host>)) { return errc::bad_proxy_header; }
    const auto both = load<ends<Host>>(rest.data());
    empty.*host = both.source;
    return socket_address{reinterpret_cast<const sockaddr*>(&empty)}.with_port(both.source_port);
}

}  // namespace

std::vector<std::byte> encode(const socket_address& client, const socket_address& listener) {
    if (client.family() == AF_INET && listener.family() == AF_INET) {
        return header_of<in_addr>(protocol::tcp4, {ipv4_of(client), ipv4_of(listener), client.port(), listener.port()});
    }
    return header_of<in6_addr>(protocol::tcp6, {ipv6_of(client), ipv6_of(listener), client.port(), listener.port()});
}

std::optional<std::size_t> size_of(std::span<const std::byte, start_bytes> start) noexcept {
    const auto fixed = load<fixed_part>(start.data());
    const std::size_t size = start_bytes + fixed.rest_bytes;
    const bool is_known = fixed.order == command::local || fixed.order == command::proxy;
    if (fixed.magic != signature || !is_known || size > max_bytes) { return std::nullopt; }
    return size;
}

result<socket_address> decode(std::span<const std::byte> whole) noexcept {
    if (whole.size() < start_bytes || size_of(whole.first<start_bytes>()) != whole.size()) {
        return errc::bad_proxy_header;
    }
    const auto fixed = load<fixed_part>(whole.data());
    if (fixed.order == command::local) { return socket_address{}; }
    const auto rest = whole.subspan(start_bytes);
    sockaddr_in ipv4{};
    ipv4.sin_family = AF_INET;
    sockaddr_in6 ipv6{};
    ipv6.sin6_family = AF_INET6;
    switch (fixed.kind) {
    case protocol::tcp4: return source_of(rest, ipv4, &sockaddr_in::sin_addr);
    case protocol::tcp6: return source_of(rest, ipv6, &sockaddr_in6::sin6_addr);
    // A client that has no address must not get the proxy's rights.
    case protocol::unspecified: break;
    }
    return errc::bad_proxy_header;
}

}  // namespace rpcrdma::detail::proxy_header
