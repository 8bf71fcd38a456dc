#pragma once

#include "tests/sim/device_profile.hpp"

#include <rpcrdma/client_options.hpp>
#include <rpcrdma/server_options.hpp>

#include <random>

namespace rpcrdma::soak {

/// Every choice of one scenario.
class dice {
public:
    explicit dice(std::uint64_t seed) : random_{seed} {}

    std::uint32_t below(std::size_t limit) { return static_cast<std::uint32_t>(random_() % limit); }
    bool one_in(std::size_t count) { return below(count) == 0; }
    template <class T>
    T one_of(std::initializer_list<T> choices) {
        return choices.begin()[below(choices.size())];
    }
    /// As often a few microseconds as a few milliseconds, so that races of every scale come up.
    detail::duration pause() { return std::chrono::microseconds{below(one_of({1, 10, 100, 1000, 10'000}))}; }
    std::uint32_t size() {
        return one_of({0U, below(6), 880 + below(160), 3950 + below(160), below(3000), below(40'000)});
    }

    sim::device_profile device() {
        sim::device_profile made{
            .limits = {.joins = one_of({detail::joining::touching, detail::joining::page_seams, detail::joining::any}),
                       .max_pages = one_of({2U, 4U, 256U})},
            .gather_depth = one_of({1U, 2U, 4U}),
            .max_inline_bytes = one_of({0U, 16U, 512U}),
            .read_depth = one_of({1U, 2U, 128U}),
            .pads_private_data = one_in(2),
            .latency = std::chrono::microseconds{one_of({0, 1, 5, 50})},
            .late_send_completions = one_in(3)};
        detail::capabilities& able = made.capabilities;
        able.max_queue_depth = one_of({6U, 12U, 16384U, 16384U});
        able.needs_lkeys = !one_in(4);
        able.exposes_read_sinks = able.needs_lkeys && one_in(4);
        able.registration.binds_windows = able.needs_lkeys && one_in(2);
        able.registration.revokes_at_once = !able.registration.binds_windows && !one_in(3);
        able.registration.takes_invalidation = able.registration.binds_windows || !able.needs_lkeys;
        able.sends_invalidation = !one_in(4);
        return made;
    }

    connection_options connection() {
        return {.credits = one_of({1U, 2U, 3U, 4U, 7U, 8U, 128U}),
                .inline_send_bytes = one_of({1024U, 4096U, 16384U}),
                .inline_receive_bytes = one_of({1024U, 4096U, 16384U}),
                .remote_invalidation = !one_in(4),
                .busy_poll = std::chrono::microseconds{one_in(16) ? 5 : 0},
                .connect_timeout = std::chrono::seconds{1},
                .reverse_credits = one_of({1U, 2U, 16U}),
                .receive_batch = one_of({0U, 0U, 1U, 7U})};
    }

    client_options client() {
        return {.connection = connection(),
                .write_pad = one_in(2),
                .all_chunk_forms = one_in(2),
                .connections = one_of({1U, 1U, 2U, 3U})};
    }
    server_options server() {
        return {.connection = connection(),
                .max_fetch_bytes = one_of({1U, 50'000U, 1U << 20U}),
                .max_fetched_bytes = one_of({1U, 100'000U, 1U << 28U, 1U << 28U}),
                .max_held_bytes = one_of({1U, 200'000U, 1U << 30U, 1U << 30U}),
                .shared_receives = one_in(4) ? 64U : 0U};
    }

private:
    std::mt19937_64 random_;
};

}  // namespace rpcrdma::soak
