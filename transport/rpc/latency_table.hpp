#pragma once

#include "rpcrdma/src/rpc_message.hpp"
#include "transport/loop/loop.hpp"

#include <rpcrdma/statistics.hpp>

#include <algorithm>
#include <tuple>

namespace rpcrdma::detail {

/// The histograms of one loop, by procedure. Clients choose the numbers, so it takes only so many.
class latency_table {
public:
    latency_table() { histograms_.reserve(max_procedures); }

    void add(const call_target& target, duration taken) noexcept {
        const latency_histogram fresh{target.program, target.version, target.procedure};
        auto place = std::ranges::lower_bound(histograms_, key_of(fresh), {}, key_of);
        if (place == histograms_.end() || key_of(*place) != key_of(fresh)) {
            if (histograms_.size() == max_procedures) { return; }
            place = histograms_.insert(place, fresh);
        }
        const auto micros = std::chrono::ceil<std::chrono::microseconds>(taken).count();
        ++place->buckets[std::ranges::lower_bound(latency_bounds_us, micros) - latency_bounds_us.begin()];
        place->total_ns += std::chrono::nanoseconds{taken}.count();
    }

    /// `sums` stays sorted by procedure.
    void add_to(std::vector<latency_histogram>& sums) const {
        for (const latency_histogram& each : histograms_) {
            const auto place = std::ranges::lower_bound(sums, key_of(each), {}, key_of);
            if (place == sums.end() || key_of(*place) != key_of(each)) {
                sums.insert(place, each);
                continue;
            }
            std::ranges::transform(place->buckets, each.buckets, place->buckets.begin(), std::plus{});
            place->total_ns += each.total_ns;
        }
    }

private:
    static constexpr std::size_t max_procedures = 256;

    static std::tuple<std::uint32_t, std::uint32_t, std::uint32_t> key_of(const latency_histogram& of) noexcept {
        return {of.program, of.version, of.procedure};
    }

    std::vector<latency_histogram> histograms_;
};

}  // namespace rpcrdma::detail
