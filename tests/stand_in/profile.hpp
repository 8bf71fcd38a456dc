#pragma once
/// The rules of one maker's driver. A profile holds only what has been read in rdma-core or Linux, and profile.cpp
/// names the source of each. None has been compared with a card.

#include <cstdint>
#include <string>
#include <vector>

namespace stand_in {

enum class wire : std::uint8_t { infiniband, roce, iwarp };

struct profile {
    std::string name;
    std::uint32_t vendor = 0;
    wire protocol = wire::roce;

    /// The kernel's driver sets the flag for type 2B windows.
    bool advertises_windows = false;
    bool allocates_windows = false;
    bool invalidates_locally = false;
    /// The library passes on no address for a window that starts at 0.
    bool drops_zero_based_address = false;
    bool sends_invalidation = true;

    std::uint32_t max_inline = 0;
    int max_queue_depth = 16384;
    int max_reads = 16;
    bool has_shared_receives = true;
    /// If this is not 0, the send queue is at most this many blocks of 64 bytes, by mlx5's formula.
    std::uint32_t max_send_blocks = 0;

    /// Arming does nothing while an event of that CQ is unread.
    bool arms_after_event = false;
    /// Arming, but for the first, takes effect in the next poll.
    bool arms_at_poll = false;
    bool negates_errors = false;
    /// A QP that the device has failed is flushed only while its asynchronous event is read.
    bool flushes_at_event = false;

    /// A connect request carries the listener's own Read depth, and any attempt that fails is a reset.
    bool is_intel_iwarp = false;
};

profile mlx5();
profile bnxt_re();
profile hns();
profile irdma();
/// Intel's older card, which speaks only iWARP.
profile irdma_iwarp();
profile cxgb4();
/// mlx5 on InfiniBand.
profile infiniband();

std::vector<profile> all_profiles();

}  // namespace stand_in
