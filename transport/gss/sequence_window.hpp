#pragma once

#include <bitset>
#include <cstdint>

namespace rpcrdma::detail::gss {

/// The sequence numbers that a server has seen of one context (RFC 2203, section 5.3.3.1).
class sequence_window {
public:
    static constexpr std::uint32_t size = 4096;

    /// Returns whether the number is new, and not too old to tell.
    [[nodiscard]] bool admit(std::uint32_t number) noexcept {
        if (number > highest_) {
            if (number - highest_ >= size) {
                seen_.reset();
                highest_ = number;
            }
            while (highest_ < number) { seen_[++highest_ % size] = false; }
        } else if (highest_ - number >= size || seen_[number % size]) {
            return false;
        }
        seen_[number % size] = true;
        return true;
    }

private:
    std::uint32_t highest_ = 0;
    std::bitset<size> seen_;
};

}  // namespace rpcrdma::detail::gss
