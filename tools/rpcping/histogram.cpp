#include "histogram.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

namespace rpcping {

void histogram::add(const histogram& other) noexcept {
    std::ranges::transform(counts_, other.counts_, counts_.begin(), std::plus{});
    least_ = std::min(least_, other.least_);
    greatest_ = std::max(greatest_, other.greatest_);
    size_ += other.size_;
}

histogram::nanoseconds histogram::percentile(double percent) const noexcept {
    const auto rank = static_cast<std::uint64_t>(std::ceil(static_cast<double>(size_) * percent / 100));
    if (rank >= size_) { return greatest_; }
    if (rank <= 1) { return least_; }

    std::size_t bucket = 0;
    for (std::uint64_t seen = counts_[0]; seen < rank;) { seen += counts_[++bucket]; }
    const std::uint64_t width = std::uint64_t{1} << (bucket >> leading_bits);
    const std::uint64_t middle = bucket % (1U << leading_bits) * width + width / 2;
    return std::clamp(nanoseconds{middle}, least_, greatest_);
}

}  // namespace rpcping
