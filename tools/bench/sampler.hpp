#pragma once

#include "workload.hpp"

#include <algorithm>
#include <chrono>

namespace bench {

inline double median(std::vector<double> values) {
    const auto middle = values.begin() + std::ssize(values) / 2;
    std::ranges::nth_element(values, middle);
    return *middle;
}

/// Times calls in groups, after a warm-up. The median leaves out the groups in which something else had the core.
class sampler {
public:
    sampler(const workload& load, const setting& where)
        : group_{load.is_latency() ? 1 : windows_per_group * load.depth * load.clients},
          span_{std::chrono::duration_cast<clock::duration>(std::chrono::duration<double>{where.seconds} *
                                                            (load.clients > 100 ? stretch_for_many : 1))} {
        samples_.reserve(max_samples);
    }

    /// After that many calls have ended. Returns whether to go on.
    bool count(std::uint32_t calls = 1) {
        counted_ += calls;
        if (counted_ < group_) { return !done_; }
        const clock::time_point now = clock::now();
        if (start_ == clock::time_point{}) { start_ = now + span_ / 4; }
        if (last_ >= start_ && !done_) {
            samples_.push_back(std::chrono::duration<double>{now - last_}.count() / counted_);
        }
        last_ = now;
        counted_ = 0;
        done_ = samples_.size() == max_samples || (samples_.size() >= min_samples && now >= start_ + span_);
        return !done_;
    }

    [[nodiscard]] double seconds_per_call() const { return median(samples_); }

private:
    using clock = std::chrono::steady_clock;
    static constexpr std::uint32_t windows_per_group = 4;
    /// Otherwise each of a thousand connections would make only a few calls, and its first ones would count.
    static constexpr int stretch_for_many = 4;
    static constexpr std::size_t min_samples = 5;
    static constexpr std::size_t max_samples = 1 << 18;

    std::uint32_t group_;
    clock::duration span_;
    std::uint32_t counted_ = 0;
    bool done_ = false;
    clock::time_point start_;
    clock::time_point last_;
    std::vector<double> samples_;
};

}  // namespace bench
