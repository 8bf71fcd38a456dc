/// Paths under providers/ are rdma-core's, and those under hw/ and core/ are in Linux's drivers/infiniband. The limits
/// that a card's firmware chooses are usual values.

#include "tests/stand_in/profile.hpp"

namespace stand_in {

/// providers/mlx5: mlx5_calc_send_wqe() and mlx5_calc_sq_size() in verbs.c, mlx5_arm_cq() and mlx5_cq_event() in cq.c.
profile mlx5() {
    return {.name = "mlx5",
            .vendor = 0x02c9,
            .advertises_windows = true,
            .allocates_windows = true,
            .invalidates_locally = true,
            .max_inline = 828,
            .max_queue_depth = 32768,
            .max_send_blocks = 32768,
            .arms_after_event = true};
}

/// bnxt_re_query_device() in hw/bnxt_re sets the flag, and providers/bnxt_re has no windows. In version 44 it cannot
/// post a Send With Invalidate, and has bnxt_re_arm_cq() and bnxt_re_async_event() as modelled.
profile bnxt_re() {
    return {.name = "bnxt_re",
            .vendor = 0x14e4,
            .advertises_windows = true,
            .sends_invalidation = false,
            .max_inline = 96,
            .max_reads = 126,
            .arms_at_poll = true,
            .flushes_at_event = true};
}

/// providers/hns from version 46 to 58 allocates and binds windows, and has no Local Invalidate.
profile hns() {
    return {.name = "hns",
            .vendor = 0x19e5,
            .advertises_windows = true,
            .allocates_windows = true,
            .max_inline = 32,
            .max_reads = 128};
}

/// irdma_query_device() in hw/irdma sets only the general flag. irdma_upost_send() and user.h in providers/irdma have
/// the rest.
profile irdma() {
    return {.name = "irdma",
            .vendor = 0x8086,
            .allocates_windows = true,
            .invalidates_locally = true,
            .drops_zero_based_address = true,
            .max_inline = 101,
            .max_queue_depth = 4063,
            .max_reads = 255,
            .has_shared_receives = false};
}

/// providers/irdma/i40iw_hw.h, and in hw/irdma/cm.c irdma_send_cm_event(), irdma_negotiate_mpa_v2_ird_ord() and
/// irdma_event_connect_error().
profile irdma_iwarp() {
    profile older = irdma();
    older.name = "irdma_iwarp";
    older.protocol = wire::iwarp;
    older.max_inline = 48;
    older.max_reads = 63;
    older.is_intel_iwarp = true;
    return older;
}

/// c4iw_post_send() and c4iw_async_event() in providers/cxgb4, and c4iw_max_read_depth in hw/cxgb4.
profile cxgb4() {
    return {.name = "cxgb4",
            .vendor = 0x1425,
            .protocol = wire::iwarp,
            .max_inline = 128,
            .max_queue_depth = 8192,
            .max_reads = 32,
            .has_shared_receives = false,
            .negates_errors = true,
            .flushes_at_event = true};
}

/// cm.cpp follows core/cma.c and librdmacm/cma.c.
profile infiniband() {
    profile card = mlx5();
    card.name = "infiniband";
    card.protocol = wire::infiniband;
    return card;
}

std::vector<profile> all_profiles() {
    return {mlx5(), bnxt_re(), hns(), irdma(), irdma_iwarp(), cxgb4(), infiniband()};
}

}  // namespace stand_in
