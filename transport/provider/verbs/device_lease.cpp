#include "transport/provider/verbs/device_lease.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <mutex>

namespace rpcrdma::detail::verbs {
namespace {

/// siw maps each queue at the lowest free offset of the device's file, and its library mistakes the offset 0x90000 for
/// an error. From about the fiftieth queue pair on, none could be made. So a CQ of 1 MiB lies across that offset.
completion_queue_handle cover_bad_offset(ibv_context& device) noexcept {
    constexpr int entries = 32768;
    if (device.device->transport_type != IBV_TRANSPORT_IWARP) { return nullptr; }
    return completion_queue_handle{::ibv_create_cq(&device, entries, nullptr, nullptr, 0)};
}

}  // namespace

std::shared_ptr<device_lease> device_lease::of(ibv_context& device) {
    static std::mutex mutex;
    static std::map<std::pair<ino_t, int>, std::weak_ptr<device_lease>> leases;

    struct stat file{};
    if (::fstat(device.cmd_fd, &file) != 0) { return nullptr; }

    const std::lock_guard lock{mutex};
    std::erase_if(leases, [](const auto& each) { return each.second.expired(); });
    std::weak_ptr<device_lease>& known = leases[{file.st_ino, device.cmd_fd}];
    auto lease = known.lock();
    if (!lease) {
        lease = std::make_shared<device_lease>(device, file.st_ino);
        known = lease;
    }
    return lease;
}

device_lease::device_lease(ibv_context& device, ino_t file)
    : path_{device.device->dev_path},
      commands_{device.cmd_fd},
      events_{device.async_fd},
      file_{file},
      owner_{::getpid()},
      filler_{cover_bad_offset(device)} {}

device_lease::~device_lease() {
    // After a fork() the CQ is the parent's.
    if (::getpid() != owner_) { [[maybe_unused]] const ibv_cq* left = filler_.release(); }
    filler_.reset();
    struct stat file{};
    const bool still_open = ::fstat(commands_, &file) == 0 && S_ISCHR(file.st_mode) && file.st_ino == file_;
    if (!still_open || !is_removed()) { return; }
    // The descriptor numbers stay taken, because librdmacm may yet close them.
    const int nothing = ::open("/dev/null", O_RDWR | O_CLOEXEC);
    ::dup3(nothing, events_, O_CLOEXEC);
    ::dup3(nothing, commands_, O_CLOEXEC);
    ::close(nothing);
}

bool device_lease::is_removed() const noexcept {
    // Without sysfs there is no telling.
    return ::access(path_.c_str(), F_OK) != 0 && ::access("/sys/class/infiniband_verbs", F_OK) == 0;
}

}  // namespace rpcrdma::detail::verbs
