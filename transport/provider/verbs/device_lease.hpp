#pragma once

#include "transport/provider/verbs/handles.hpp"

#include <sys/types.h>

#include <chrono>
#include <memory>
#include <string>

namespace rpcrdma::detail::verbs {

/// How often the users of a lease check whether its device is still there.
inline constexpr std::chrono::seconds lease_interval{1};

/// This process's use of a software device. Unlike a card's driver, siw and rxe cannot take a device from its users:
/// `rdma link delete` waits until each has closed it, and the connection manager's event may come only after that.
/// librdmacm for its part never closes the last device of a host. So users check for themselves, and the end of the
/// last lease on a removed device cuts librdmacm's descriptors. It is safe to use from any thread.
class device_lease {
public:
    /// Returns the context's one lease, which the whole process shares as it does librdmacm's descriptors. The device
    /// is one in software.
    static std::shared_ptr<device_lease> of(ibv_context& device);

    device_lease(ibv_context& device, ino_t file);
    device_lease(const device_lease&) = delete;
    device_lease& operator=(const device_lease&) = delete;
    ~device_lease();

    [[nodiscard]] bool is_removed() const noexcept;

private:
    std::string path_;
    int commands_;
    int events_;
    ino_t file_;
    pid_t owner_;
    completion_queue_handle filler_;
};

}  // namespace rpcrdma::detail::verbs
