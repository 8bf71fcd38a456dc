#pragma once

#include "server_clock.hpp"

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
    sampler(const workload& load, const setting& where, const target& server)
        : group_{load.is_latency() ? 1 : windows_per_group * load.depth * load.clients},
          span_{std::chrono::duration_cast<clock::duration>(std::chrono::duration<double>{where.seconds} *
                                                            (load.clients > 100 ? stretch_for_many : 1))},
          server_clock_{server} {
        samples_.reserve(max_samples);
    }

    /// After that many calls have ended. Returns whether to go on.
    bool count(std::uint32_t calls = 1) {
        counted_ += calls;
        if (counted_ < group_) { return !done_; }
        const clock::time_point now = clock::now();
        if (start_ == clock::time_point{}) { start_ = now + span_ / 4; }
        if (done_) { return false; }
        if (last_ >= start_) {
            samples_.push_back(std::chrono::duration<double>{now - last_}.count() / counted_);
            timed_calls_ += counted_;
        } else if (now >= start_) {
            server_seconds_ = server_clock_.seconds();
        }
        last_ = now;
        counted_ = 0;
        done_ = samples_.size() == max_samples || (samples_.size() >= min_samples && now >= start_ + span_);
        if (done_) { server_seconds_ = server_clock_.seconds() - server_seconds_; }
        return !done_;
    }

    /// The server's time is a mean.
    [[nodiscard]] sample result() const {
        return {median(samples_), server_seconds_ / static_cast<double>(timed_calls_)};
    }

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
    std::uint64_t timed_calls_ = 0;
    server_clock server_clock_;
    double server_seconds_ = 0;
};

}  // namespace bench
