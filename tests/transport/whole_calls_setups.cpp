/// The suite of whole calls runs on the simulated devices and on iwarp and tcp or, if RPCRDMA_TEST_VERBS names an
/// address of an RDMA device, on that. RPCRDMA_TEST_WINDOWS then adds windows.

#include "tests/transport/whole_calls.hpp"

#include <cstdlib>

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;

setup simulated(std::string name, const sim::device_profile& profile) {
    return {std::move(name), [profile] { return std::make_unique<sim_world>(profile); }};
}

setup real(std::string name, const address& local, const connection_options& options = {}) {
    return {std::move(name),
            [local] { return make_real_world(local); },
            options,
            local.scheme != transport::tcp,
            local.scheme == transport::verbs,
            local.scheme == transport::verbs};
}

}  // namespace

std::vector<setup> setups() {
    if (const char* host = std::getenv("RPCRDMA_TEST_VERBS")) {
        const bool windows = std::getenv("RPCRDMA_TEST_WINDOWS") != nullptr;
        return {real("verbs", {transport::verbs, host, 0},
                     {.strategy = windows ? registration::windows : registration::per_call})};
    }
    sim::device_profile small{.limits = {.joins = detail::joining::page_seams, .max_pages = 32},
                              .gather_depth = 1,
                              .max_inline_bytes = 0,
                              .read_depth = 1,
                              .late_send_completions = true};
    small.capabilities.max_queue_depth = 12;
    sim::device_profile iwarp_card{.gather_depth = 2, .pads_private_data = false};
    iwarp_card.capabilities.exposes_read_sinks = true;
    iwarp_card.capabilities.registration.revokes_at_once = false;
    return {simulated("a card with a region for each call", {}),
            simulated("a card with windows", with_windows()),
            simulated("a small card with windows", with_windows(small)),
            simulated("an iWARP card", iwarp_card),
            real("iwarp", {transport::iwarp, "127.0.0.1", 0}),
            real("iwarp with CRC and polling", {transport::iwarp, "127.0.0.1", 0}, {.crc = true, .busy_poll = 20us}),
            real("tcp", {transport::tcp, "127.0.0.1", 0}),
            real("tcp with polling", {transport::tcp, "127.0.0.1", 0}, {.busy_poll = 20us})};
}

}  // namespace rpcrdma::test
