#pragma once

#include <rpcrdma/address.hpp>
#include <rpcrdma/result.hpp>

#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace rpcrdma::detail {

/// An IPv4 or IPv6 address with a port.
class socket_address {
public:
    socket_address() noexcept = default;
    /// Any other family gives an empty address.
    explicit socket_address(const sockaddr* from) noexcept;

    /// Returns nothing unless `host` is written as numbers. It never blocks.
    static std::optional<socket_address> numeric(const std::string& host, std::uint16_t port);
    /// Looks `host` up, which may block. The list is never empty.
    static result<std::vector<socket_address>> resolve(const std::string& host, std::uint16_t port) noexcept;

    [[nodiscard]] const sockaddr* data() const noexcept { return reinterpret_cast<const sockaddr*>(&storage_); }
    [[nodiscard]] const sockaddr_storage& storage() const noexcept { return storage_; }
    [[nodiscard]] socklen_t size() const noexcept;
    [[nodiscard]] int family() const noexcept { return storage_.ss_family; }
    [[nodiscard]] std::uint16_t port() const noexcept;
    [[nodiscard]] socket_address with_port(std::uint16_t port) const noexcept;
    [[nodiscard]] bool is_wildcard() const noexcept;
    [[nodiscard]] bool is_loopback() const noexcept;
    /// Returns the host in numbers. An IPv4 address that is mapped into IPv6 shows as IPv4.
    [[nodiscard]] std::string host() const;
    [[nodiscard]] address as(transport scheme) const { return {scheme, host(), port()}; }

private:
    sockaddr_storage storage_{};
};

/// Returns the errc that names the cure for an errno of bind(), listen() or connect(), or else that errno.
std::error_code socket_error(int error_number) noexcept;

}  // namespace rpcrdma::detail
