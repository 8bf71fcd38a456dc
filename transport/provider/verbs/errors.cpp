#include "transport/provider/verbs/errors.hpp"

#include "transport/net/socket_address.hpp"
#include "transport/support/guard.hpp"

#include <rpcrdma/error.hpp>

#include <fmt/core.h>

#include <cerrno>

namespace rpcrdma::detail::verbs {
namespace {

constexpr unsigned status_bits = 6;
constexpr unsigned vendor_bits = 25;

/// InfiniBand's reject reasons that have an errc.
constexpr int invalid_service = 8;
constexpr int stale_connection = 10;
constexpr int consumer_rejected = 28;

/// librdmacm's status for a QP that it could not bring to the ready states.
constexpr int transition_failed = -1;

class completion_category final : public std::error_category {
public:
    [[nodiscard]] const char* name() const noexcept override { return "rpcrdma.verbs"; }
    [[nodiscard]] std::string message(int code) const override {
        const unsigned status = static_cast<unsigned>(code) % (1U << status_bits);
        return fmt::format("the RDMA device failed a request: {} (status {}, vendor code {:#x})",
                           ::ibv_wc_status_str(static_cast<ibv_wc_status>(status)), status,
                           static_cast<unsigned>(code) >> status_bits);
    }
};

/// The value is the event's type and one, since the first type is 0.
class async_category final : public std::error_category {
public:
    [[nodiscard]] const char* name() const noexcept override { return "rpcrdma.verbs.event"; }
    [[nodiscard]] std::string message(int code) const override {
        return fmt::format("the RDMA device reported: {}", ::ibv_event_type_str(static_cast<ibv_event_type>(code - 1)));
    }
};

class reject_category final : public std::error_category {
public:
    [[nodiscard]] const char* name() const noexcept override { return "rpcrdma.verbs.reject"; }
    [[nodiscard]] std::string message(int reason) const override {
        return fmt::format("the server's connection manager refused the connection: {} (reject reason {})",
                           meaning_of(reason), reason);
    }
    [[nodiscard]] std::error_condition default_error_condition(int /*reason*/) const noexcept override {
        return std::errc::connection_refused;
    }

private:
    static const char* meaning_of(int reason) noexcept {
        switch (reason) {
        case 1:
        case 3: return "it is out of queue pairs or other resources";
        case 4: return "it has waited too long for an answer";
        case 12: return "it does not know the GID; check that both hosts use one version of RoCE";
        case 13: return "it does not know the LID; check the subnet manager";
        case 14:
        case 15: return "it does not take the service level or traffic class";
        case 26: return "it does not take the path's MTU; give both hosts the same";
        case 27: return "it cannot serve that many Reads; lower read_depth";
        default: return "see the InfiniBand specification";
        }
    }
};

std::error_code reject_error(int reason) noexcept {
    static const reject_category category;
    switch (reason) {
    case invalid_service: return errc::connection_refused;
    case stale_connection: return errc::stale_connection;
    case consumer_rejected: return errc::connection_rejected;
    default: return {reason, category};
    }
}

}  // namespace

std::error_code command_error(int error_number) noexcept {
    return error_number == EACCES ? errc::process_changed : errno_error(error_number);
}

std::error_code last_error() noexcept { return command_error(errno != 0 ? errno : EIO); }

std::error_code last_registration_error() noexcept {
    const std::error_code error = last_queue_error();
    return error == errc::process_changed || error == errc::memlock_exhausted ? error : errc::registration_failed;
}

std::error_code last_queue_error() noexcept {
    // A limit of 0 gives EPERM.
    return errno == ENOMEM || errno == EPERM ? errc::memlock_exhausted : last_error();
}

std::error_code address_error(int error_number) noexcept {
    switch (error_number) {
    case EINVAL:  // A loopback address gives this if the only device is siw on another interface.
    case ENODEV:
    case EADDRNOTAVAIL: return errc::no_device_for_address;
    case EACCES: return errc::process_changed;
    default: return socket_error(error_number);
    }
}

std::error_code handshake_error(int error_number, bool is_siw) noexcept {
    // On siw a reset says that the port took a TCP connection, and dropped it at the MPA Request. Intel's driver gives
    // it for any attempt that is aborted.
    if (error_number == ECONNRESET) { return is_siw ? errc::not_iwarp : errc::connection_refused; }
    return error_number == EINVAL && !is_siw ? errc::parameters_refused : address_error(error_number);
}

/// A failed event's status is a negated errno or, on InfiniBand and RoCE, a positive reason.
std::error_code event_error(rdma_cm_event_type type, int status, bool is_siw) noexcept {
    if (type == RDMA_CM_EVENT_REJECTED && status > 0) { return reject_error(status); }
    if (type == RDMA_CM_EVENT_CONNECT_ERROR && status == transition_failed) { return errc::queue_pair_failed; }
    const bool is_resolving = type == RDMA_CM_EVENT_ADDR_ERROR || type == RDMA_CM_EVENT_ROUTE_ERROR;
    if (status >= 0 || (is_resolving && status == -ETIMEDOUT)) { return errc::no_route; }
    return is_resolving ? address_error(-status) : handshake_error(-status, is_siw);
}

std::error_code completion_error(ibv_wc_status status, std::uint32_t vendor_code) noexcept {
    static const completion_category category;
    // Work is flushed when the QP has failed for a reason that we cannot see.
    if (status == IBV_WC_WR_FLUSH_ERR) { return errc::peer_closed; }
    return {static_cast<int>(vendor_code % (1U << vendor_bits) << status_bits | status), category};
}

std::error_code async_error(ibv_event_type type) noexcept {
    static const async_category category;
    return {type + 1, category};
}

}  // namespace rpcrdma::detail::verbs
