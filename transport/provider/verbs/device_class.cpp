#include "transport/provider/verbs/device_class.hpp"

#include "rpcrdma/src/registration_engine.hpp"

#include <algorithm>

namespace rpcrdma::detail::verbs {
namespace {

constexpr std::uint32_t siw_vendor = 0x626d74;
constexpr std::uint32_t rxe_vendor = 0xffffff;
constexpr std::uint32_t intel_vendor = 0x8086;

/// How far a maker's type 2 windows can be trusted. A library may allocate one, and still refuse to bind or to
/// invalidate it.
enum class windows : std::uint8_t { unknown, broken, proven };

/// What no attribute tells, read from each maker's library in rdma-core.
struct maker {
    std::uint32_t vendor = 0;
    bool sends_invalidation = false;
    windows trust = windows::unknown;
};

constexpr auto makers = std::to_array<maker>({
    {0x02c9, true, windows::proven},   // Mellanox: mlx4 and mlx5
    {0x15b3, true, windows::proven},   // The same, by its PCI number
    {intel_vendor, true},              // irdma drops the address of a zero-based window.
    {0x1425, true},                    // Chelsio: cxgb4
    {0x19e5, true, windows::broken},   // HiSilicon: hns has no Local Invalidate.
    {0x1414, false, windows::broken},  // Microsoft: mana has no bind.
    {0x1077, true},                    // Marvell: qedr
    {0x1dd8, true},                    // AMD Pensando: ionic
    {siw_vendor, true},
    {rxe_vendor, true},  // It checks an access against the MR under an MW.
});

/// Intel's iWARP driver reports its own depth in place of the client's, so a server keeps to Chelsio's.
constexpr std::uint32_t guessed_read_depth = 32;

maker maker_of(const device_facts& device) noexcept {
    const auto* const found = std::ranges::find(makers, device.vendor, &maker::vendor);
    return found != makers.end() ? *found : maker{};
}

window_use window_use_for(registration option) noexcept {
    switch (option) {
    case registration::per_call:
    case registration::pooled: return window_use::never;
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
    const maker made_by = maker_of(device);
    // siw does not wait for a copy in progress.
    const registration_traits traits{.has_type_2_windows =
                                         device.has_type_2_windows && made_by.trust != windows::broken,
                                     .enforces_windows = made_by.trust == windows::proven,
                                     .deregistration_waits = !is_siw};
    auto chosen = choose_strategy(traits, is_client ? window_use_for(strategy) : window_use::never);
    if (!chosen) { return chosen.error(); }
    if (is_client && strategy == registration::pooled) { *chosen = {.keeps_rights = true}; }

    return device_class{.caps = {.device = device.name,
                                 .max_queue_depth = device.max_queue_depth,
                                 .max_completions = device.max_completions,
                                 .needs_lkeys = true,
                                 .exposes_read_sinks = device.is_iwarp && !is_siw,
                                 .registration = *chosen,
                                 .sends_invalidation = made_by.sends_invalidation,
                                 .completes_at_peer = !device.is_iwarp},
                        // A client's rkeys work through every QP of their PD. On iWARP a server's do too:
                        // cards show the peer the STag of a Read sink, and siw lets a peer invalidate any MR.
                        .shares_domain = !is_client && !device.is_iwarp,
                        .is_siw = is_siw,
                        .is_rxe = is_rxe,
                        .is_iwarp = device.is_iwarp,
                        .has_zero_based_windows = made_by.trust == windows::proven,
                        .usual_read_depth =
                            device.is_iwarp && device.vendor == intel_vendor ? guessed_read_depth : max_read_depth};
}

}  // namespace rpcrdma::detail::verbs
