#pragma once
/// Owners for rdma-core's objects.

#include "transport/provider/verbs/device_class.hpp"
#include "transport/provider/verbs/errors.hpp"

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <memory>
#include <optional>
#include <vector>

namespace rpcrdma::detail::verbs {

template <auto Destroy>
struct destroy_by {
    void operator()(auto* object) const noexcept { static_cast<void>(Destroy(object)); }
};

/// ibv_dealloc_mw() is a static function, which no type in a header may name.
int free_window(ibv_mw* window) noexcept;

using pd_handle = std::unique_ptr<ibv_pd, destroy_by<ibv_dealloc_pd>>;
using mr_handle = std::unique_ptr<ibv_mr, destroy_by<ibv_dereg_mr>>;
using window_handle = std::unique_ptr<ibv_mw, destroy_by<free_window>>;
using completion_channel_handle = std::unique_ptr<ibv_comp_channel, destroy_by<ibv_destroy_comp_channel>>;
using completion_queue_handle = std::unique_ptr<ibv_cq, destroy_by<ibv_destroy_cq>>;
using shared_receive_queue_handle = std::unique_ptr<ibv_srq, destroy_by<ibv_destroy_srq>>;
/// Each CM id keeps its channel alive.
using event_channel_handle = std::shared_ptr<rdma_event_channel>;
using id_handle = std::unique_ptr<rdma_cm_id, destroy_by<rdma_destroy_id>>;

/// What we keep of a connection manager (CM) event, which is gone once it has been acknowledged.
struct cm_event {
    rdma_cm_event_type type{};
    int status = 0;
    /// It may have been destroyed since, so it is only for comparing.
    const rdma_cm_id* id = nullptr;
    /// A connect request brings a new CM id, and the numbers of Reads that its client takes and makes at once.
    id_handle client;
    std::uint8_t read_depth = 0;
    std::uint8_t peer_read_depth = 0;
    std::vector<std::byte> private_data;
};

/// Makes a channel that never blocks. Fails with errc::no_device where the kernel has no RDMA support.
result<event_channel_handle> create_event_channel();
/// Returns the next event, if there is one. After an error the channel may stay readable, so waiting for it again would
/// spin.
result<std::optional<cm_event>> next_event(rdma_event_channel& channel);

/// A CM id, and the channel on which its events come.
struct cm_endpoint {
    static result<cm_endpoint> create(event_channel_handle channel) noexcept;
    [[nodiscard]] std::error_code migrate(event_channel_handle to) noexcept;
    /// Sets the traffic class and the ACK timeout. Call it before the route is resolved, or before listening or
    /// accepting.
    [[nodiscard]] std::error_code tune(const fabric_options& fabric) const noexcept;

    event_channel_handle channel;
    id_handle id;
};

/// It leaves `has_type_2_windows` to try_window().
result<device_facts> query_device(ibv_context& device);
/// Allocates a type 2 memory window, and frees it again.
[[nodiscard]] std::error_code try_window(ibv_pd& pd) noexcept;
[[nodiscard]] bool make_non_blocking(int descriptor) noexcept;

}  // namespace rpcrdma::detail::verbs
