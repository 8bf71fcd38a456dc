#pragma once
/// rdma-core's failures as codes that name their causes.

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <system_error>

namespace rpcrdma::detail::verbs {

/// Translates the errno of a command on an open descriptor. credentials.hpp says what EACCES means there.
std::error_code command_error(int error_number) noexcept;
/// Returns command_error() of the current errno.
std::error_code last_error() noexcept;
std::error_code last_registration_error() noexcept;
/// For creating a queue, which a card's library locks as it would a buffer.
std::error_code last_queue_error() noexcept;

/// Translates an errno of the connection manager (CM) from before a device is known.
std::error_code address_error(int error_number) noexcept;
/// Translates one from connecting or accepting.
std::error_code handshake_error(int error_number, bool is_siw) noexcept;
/// Returns why the CM has ended an attempt to connect. A reject reason is kept in the code.
std::error_code event_error(rdma_cm_event_type type, int status, bool is_siw) noexcept;

/// The code keeps the status and the low 25 bits of the maker's own code.
std::error_code completion_error(ibv_wc_status status, std::uint32_t vendor_code = 0) noexcept;
std::error_code async_error(ibv_event_type type) noexcept;

}  // namespace rpcrdma::detail::verbs
