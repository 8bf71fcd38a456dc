#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tools {

/// The networks whose clients are served. While it names none, that is loopback alone.
class allow_list {
public:
    /// An IPv4 or IPv6 address, with a prefix length unless it is one host. Throws std::invalid_argument.
    void add(std::string_view cidr);

    /// `host` is written as numbers.
    [[nodiscard]] bool allows(std::string_view host) const;
    [[nodiscard]] std::vector<std::string> names() const;

private:
    struct network {
        std::string name;
        bool is_ipv6 = false;
        std::array<std::uint8_t, 16> address{};
        unsigned prefix_bits = 0;
    };

    static network parse(std::string_view cidr);
    [[nodiscard]] const std::vector<network>& networks() const;

    std::vector<network> named_;
};

}  // namespace tools
