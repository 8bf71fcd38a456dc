#include "transport/provider/verbs/handles.hpp"

#include "transport/support/guard.hpp"

#include <rpcrdma/error.hpp>

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

namespace rpcrdma::detail::verbs {
namespace {

class completion_category final : public std::error_category {
public:
    [[nodiscard]] const char* name() const noexcept override { return "rpcrdma.verbs"; }
    [[nodiscard]] std::string message(int status) const override {
        return std::string{"the RDMA device failed a request: "} +
               ::ibv_wc_status_str(static_cast<ibv_wc_status>(status));
    }
};

std::uint32_t count_of(int attribute) noexcept { return static_cast<std::uint32_t>(std::max(attribute, 0)); }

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
        if (const auto* data = static_cast<const std::byte*>(param.private_data)) {
            event.private_data.assign(data, data + param.private_data_len);
        }
    }
    return std::optional{std::move(event)};
}

result<device_facts> query_device(ibv_context& device) {
    ibv_device_attr attributes{};
    if (const int error = ::ibv_query_device(&device, &attributes)) { return command_error(error); }
    constexpr unsigned window_flags = IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
    return device_facts{.name = ::ibv_get_device_name(device.device),
                        .vendor = attributes.vendor_id,
                        .is_iwarp = device.device->transport_type == IBV_TRANSPORT_IWARP,
                        // The flags speak for the kernel's driver alone.
                        .has_type_2_windows =
                            (attributes.device_cap_flags & window_flags) != 0 && device.ops.alloc_mw != nullptr,
                        .max_queue_depth = count_of(attributes.max_qp_wr),
                        .max_completions = count_of(attributes.max_cqe),
                        .max_gather_depth = count_of(attributes.max_sge),
                        .max_inbound_reads = count_of(attributes.max_qp_rd_atom),
                        .max_outbound_reads = count_of(attributes.max_qp_init_rd_atom),
                        .max_shared_receives = attributes.max_srq > 0 ? count_of(attributes.max_srq_wr) : 0};
}

bool make_non_blocking(int descriptor) noexcept {
    return ::fcntl(descriptor, F_SETFL, ::fcntl(descriptor, F_GETFL) | O_NONBLOCK) == 0;
}

std::error_code command_error(int error_number) noexcept {
    return error_number == EACCES ? errc::process_changed : errno_error(error_number);
}

std::error_code last_error() noexcept { return command_error(errno != 0 ? errno : EIO); }

std::error_code last_registration_error() noexcept {
    if (errno == EACCES) { return errc::process_changed; }
    // A limit of 0 gives EPERM.
    return errno == ENOMEM || errno == EPERM ? errc::memlock_exhausted : errc::registration_failed;
}

std::error_code address_error(int error_number) noexcept {
    switch (error_number) {
    case EINVAL:  // A loopback address gives this if the only device is siw on another interface.
    case ENODEV:
    case EADDRNOTAVAIL: return errc::no_device_for_address;
    case ECONNRESET: return errc::not_iwarp;  // The port took a TCP connection, and dropped it at the MPA Request.
    case EACCES: return errc::process_changed;
    default: return socket_error(error_number);
    }
}

std::error_code completion_error(ibv_wc_status status) noexcept {
    static const completion_category category;
    // Work is flushed when the QP has failed for a reason that we cannot see.
    return status == IBV_WC_WR_FLUSH_ERR ? make_error_code(errc::peer_closed) : std::error_code{status, category};
}

}  // namespace rpcrdma::detail::verbs
