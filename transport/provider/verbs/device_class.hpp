#pragma once
/// Decides how each kind of device is used. docs/providers.md has the table and the reasons.

#include "transport/provider/provider.hpp"

namespace rpcrdma::detail::verbs {

/// The attributes that a device reports.
struct device_facts {
    std::string name;
    std::uint32_t vendor = 0;
    bool is_iwarp = false;
    /// A trial allocation has succeeded. Neither the flags nor the library's table of functions tell that.
    bool has_type_2_windows = false;
    std::uint32_t max_queue_depth = 0;
    std::uint32_t max_completions = 0;
    std::uint32_t max_gather_depth = 0;
    std::uint32_t max_inbound_reads = 0;
    std::uint32_t max_outbound_reads = 0;
    std::uint32_t max_shared_receives = 0;
};

/// Returns whether the device is siw or rxe.
bool is_software(const device_facts& device) noexcept;

enum class role : std::uint8_t { client, server };

struct device_class {
    capabilities caps;
    /// The connections of a server may share one protection domain (PD), and with it their MRs.
    bool shares_domain = false;
    /// siw ignores the address that we choose for an MR, sends unsignaled pages by reference, cannot post a Send With
    /// Invalidate inline, and blocks while it connects.
    bool is_siw = false;
    /// rxe passes on the kernel's flag for a remote invalidation, which is another bit than rdma-core's.
    bool is_rxe = false;
    bool is_iwarp = false;
    /// An MW can start at address 0, which keeps our addresses from the peer.
    bool has_zero_based_windows = false;
    /// The most Reads in flight, unless the user chooses.
    std::uint32_t usual_read_depth = max_read_depth;
};

/// Fails with errc::windows_unsupported.
result<device_class> classify(const device_facts& device, role side, registration strategy);

}  // namespace rpcrdma::detail::verbs
