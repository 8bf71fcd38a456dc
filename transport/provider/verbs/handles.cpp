#include "transport/provider/verbs/handles.hpp"

#include "transport/support/guard.hpp"

#include <rpcrdma/error.hpp>

#include <fcntl.h>

#include <algorithm>
#include <bit>
#include <cerrno>

namespace rpcrdma::detail::verbs {
namespace {

std::uint32_t count_of(int attribute) noexcept { return static_cast<std::uint32_t>(std::max(attribute, 0)); }

/// InfiniBand counts the timeout as 4.096 microseconds times 2 to this power, of which 0 means none.
std::uint8_t ack_exponent(std::chrono::nanoseconds timeout) noexcept {
    constexpr std::uint64_t unit_ns = 4096;
    const std::uint64_t units = (static_cast<std::uint64_t>(timeout.count()) + unit_ns - 1) / unit_ns;
    return static_cast<std::uint8_t>(std::bit_width(std::max<std::uint64_t>(units, 2) - 1));
}

}  // namespace

int free_window(ibv_mw* window) noexcept { return ::ibv_dealloc_mw(window); }

result<event_channel_handle> create_event_channel() {
    rdma_event_channel* const made = ::rdma_create_event_channel();
    if (made == nullptr) {
        return errno == ENODEV || errno == ENOENT || errno == ENOSYS ? errc::no_device : errno_error(errno);
    }
    event_channel_handle channel{made, destroy_by<rdma_destroy_event_channel>{}};
    if (!make_non_blocking(channel->fd)) { return last_error(); }
    return channel;
}

result<cm_endpoint> cm_endpoint::create(event_channel_handle channel) noexcept {
    rdma_cm_id* id = nullptr;
    if (::rdma_create_id(channel.get(), &id, nullptr, RDMA_PS_TCP) != 0) { return last_error(); }
    return cm_endpoint{std::move(channel), id_handle{id}};
}

std::error_code cm_endpoint::migrate(event_channel_handle to) noexcept {
    if (::rdma_migrate_id(id.get(), to.get()) != 0) { return last_error(); }
    channel = std::move(to);
    return {};
}

std::error_code cm_endpoint::tune(const fabric_options& fabric) const noexcept {
    const auto set = [this](int option, std::uint8_t value) {
        return ::rdma_set_option(id.get(), RDMA_OPTION_ID, option, &value, sizeof value) == 0;
    };
    const bool is_set =
        (!fabric.traffic_class || set(RDMA_OPTION_ID_TOS, *fabric.traffic_class)) &&
        (fabric.ack_timeout.count() == 0 || set(RDMA_OPTION_ID_ACK_TIMEOUT, ack_exponent(fabric.ack_timeout)));
    if (is_set) { return {}; }
    return errno == EACCES ? errc::process_changed : errc::parameters_refused;
}

result<std::optional<cm_event>> next_event(rdma_event_channel& channel) {
    rdma_cm_event* raw = nullptr;
    if (::rdma_get_cm_event(&channel, &raw) != 0) {
        if (errno == EAGAIN || errno == EINTR) { return std::optional<cm_event>{}; }
        return last_error();
    }
    // This is declared first, because destroying an id blocks until its event has been acknowledged.
    cm_event event{.type = raw->event, .status = raw->status, .id = raw->id, .client = {}, .private_data = {}};
    const std::unique_ptr<rdma_cm_event, destroy_by<rdma_ack_cm_event>> acknowledged{raw};

    if (raw->event == RDMA_CM_EVENT_CONNECT_REQUEST) { event.client.reset(raw->id); }
    const rdma_conn_param& param = raw->param.conn;
    if (raw->event == RDMA_CM_EVENT_CONNECT_REQUEST || raw->event == RDMA_CM_EVENT_ESTABLISHED) {
        event.read_depth = param.initiator_depth;
        event.peer_read_depth = param.responder_resources;
        if (const auto* data = static_cast<const std::byte*>(param.private_data)) {
            event.private_data.assign(data, data + param.private_data_len);
        }
    }
    return std::optional{std::move(event)};
}

result<device_facts> query_device(ibv_context& device) {
    ibv_device_attr attributes{};
    if (const int error = ::ibv_query_device(&device, &attributes)) { return command_error(error); }
    return device_facts{.name = ::ibv_get_device_name(device.device),
                        .vendor = attributes.vendor_id,
                        .is_iwarp = device.device->transport_type == IBV_TRANSPORT_IWARP,
                        .max_queue_depth = count_of(attributes.max_qp_wr),
                        .max_completions = count_of(attributes.max_cqe),
                        .max_gather_depth = count_of(attributes.max_sge),
                        .max_inbound_reads = count_of(attributes.max_qp_rd_atom),
                        .max_outbound_reads = count_of(attributes.max_qp_init_rd_atom),
                        .max_shared_receives = attributes.max_srq > 0 ? count_of(attributes.max_srq_wr) : 0};
}

std::error_code try_window(ibv_pd& pd) noexcept {
    const window_handle trial{::ibv_alloc_mw(&pd, IBV_MW_TYPE_2)};
    return trial ? std::error_code{} : last_error();
}

bool make_non_blocking(int descriptor) noexcept {
    return ::fcntl(descriptor, F_SETFL, ::fcntl(descriptor, F_GETFL) | O_NONBLOCK) == 0;
}

}  // namespace rpcrdma::detail::verbs
