#include "transport/provider/verbs/device_class.hpp"

#include "rpcrdma/src/registration_engine.hpp"

#include <algorithm>

namespace rpcrdma::detail::verbs {
namespace {

constexpr std::uint32_t siw_vendor = 0x626d74;
constexpr std::uint32_t rxe_vendor = 0xffffff;

/// No attribute tells whether a user-space driver can post Send With Invalidate, so these are the vendors whose
/// drivers in rdma-core 44 can: Mellanox (by two numbers), Intel, Chelsio, HiSilicon, and the two software devices.
constexpr std::array<std::uint32_t, 7> invalidating_vendors{0x02c9, 0x15b3,     0x8086,    0x1425,
                                                            0x19e5, siw_vendor, rxe_vendor};

window_use window_use_for(registration option) noexcept {
    switch (option) {
    case registration::per_call: return window_use::never;
    case registration::windows: return window_use::always;
    case registration::automatic: break;
    }
    return window_use::if_enforced;
}

}  // namespace

bool is_software(const device_facts& device) noexcept {
    return device.vendor == siw_vendor || device.vendor == rxe_vendor;
}

result<device_class> classify(const device_facts& device, role side, registration strategy) {
    const bool is_siw = device.vendor == siw_vendor;
    const bool is_rxe = device.vendor == rxe_vendor;
    const bool is_client = side == role::client;
    // rxe checks an access against the MR under an MW, and siw does not wait for a copy in progress.
    const registration_traits traits{
        .has_type_2_windows = device.has_type_2_windows, .enforces_windows = !is_rxe, .deregistration_waits = !is_siw};
    const auto chosen = choose_strategy(traits, is_client ? window_use_for(strategy) : window_use::never);
    if (!chosen) { return chosen.error(); }

    return device_class{.caps = {.device = device.name,
                                 .max_queue_depth = device.max_queue_depth,
                                 .max_completions = device.max_completions,
                                 .needs_lkeys = true,
                                 .exposes_read_sinks = device.is_iwarp && !is_siw,
                                 .registration = *chosen,
                                 .sends_invalidation = std::ranges::count(invalidating_vendors, device.vendor) > 0,
                                 .completes_at_peer = !device.is_iwarp},
                        // A client's rkeys work through every QP of their PD. On iWARP a server's do too:
                        // cards show the peer the STag of a Read sink, and siw lets a peer invalidate any MR.
                        .shares_domain = !is_client && !device.is_iwarp,
                        .is_siw = is_siw,
                        .is_rxe = is_rxe};
}

}  // namespace rpcrdma::detail::verbs
