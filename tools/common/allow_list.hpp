#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tools {

/// The networks whose clients are served. While it names none, that is loopback alone.
class allow_list {
public:
    /// Takes entries between commas or spaces: `*`, a host name, or an IPv4 or IPv6 address with perhaps a prefix
    /// length or a dotted mask. Names are resolved here, which blocks. Throws std::invalid_argument, or
    /// std::runtime_error if the resolver fails for now, and then adds nothing.
    void add(std::string_view entries);
    /// Adds the entries of another, with the addresses that it has found for them.
    void add(const allow_list& other) { entries_.insert(entries_.end(), other.entries_.begin(), other.entries_.end()); }

    /// `host` is written as numbers. Anything else is not allowed.
    [[nodiscard]] bool allows(std::string_view host) const noexcept;
    /// The entries as they were given.
    [[nodiscard]] std::vector<std::string> names() const;
    /// A line for each entry that is legal, but unlikely to mean what its author meant.
    [[nodiscard]] std::vector<std::string> warnings() const;

private:
    /// It is defined beside the functions, which keeps Asio out of this header.
    struct entry;

    std::vector<std::shared_ptr<const entry>> entries_;
};

}  // namespace tools
