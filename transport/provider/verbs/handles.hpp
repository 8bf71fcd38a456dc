#pragma once
/// Owners for rdma-core's objects, and its errors as codes.

#include "transport/provider/verbs/device_class.hpp"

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
    /// A connect request brings a new CM id, and the number of Reads that its client takes at once.
    id_handle client;
    std::uint8_t read_depth = 0;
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

    event_channel_handle channel;
    id_handle id;
};

result<device_facts> query_device(ibv_context& device);
[[nodiscard]] bool make_non_blocking(int descriptor) noexcept;

/// Translates the errno of a command on an open descriptor. credentials.hpp says what EACCES means there.
std::error_code command_error(int error_number) noexcept;
/// Returns command_error() of the current errno.
std::error_code last_error() noexcept;
std::error_code last_registration_error() noexcept;
/// Translates an errno from the CM.
std::error_code address_error(int error_number) noexcept;
std::error_code completion_error(ibv_wc_status status) noexcept;

}  // namespace rpcrdma::detail::verbs
