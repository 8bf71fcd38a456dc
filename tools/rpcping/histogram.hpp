#pragma once

#include <bit>
#include <chrono>
#include <cstdint>
#include <vector>

namespace rpcping {

/// Times in fixed memory. The least and the greatest are exact, and a percentile is within 0.4 % of the truth.
class histogram {
public:
    using nanoseconds = std::chrono::nanoseconds;

    void add(nanoseconds time) noexcept {
        ++counts_[bucket_of(static_cast<std::uint64_t>(time.count()))];
        least_ = std::min(least_, time);
        greatest_ = std::max(greatest_, time);
        ++size_;
    }
    void add(const histogram& other) noexcept;

    [[nodiscard]] std::uint64_t size() const noexcept { return size_; }
    /// The least time that at least that share of all do not exceed. Zero if there are none.
    [[nodiscard]] nanoseconds percentile(double percent) const noexcept;

private:
    /// A bucket is a time's leading 8 bits, with the number of bits that follow them.
    static constexpr unsigned leading_bits = 8;

    static constexpr std::size_t bucket_of(std::uint64_t time) noexcept {
        const auto dropped = static_cast<unsigned>(std::bit_width(time >> leading_bits));
        return (std::size_t{dropped} << leading_bits) + (time >> dropped);
    }

    std::vector<std::uint64_t> counts_ = std::vector<std::uint64_t>(bucket_of(UINT64_MAX) + 1);
    std::uint64_t size_ = 0;
    nanoseconds least_ = nanoseconds::max();
    nanoseconds greatest_{};
};

}  // namespace rpcping
