#include "tests/tools/nfsd_disk.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>

namespace rpcrdma::test::disk {

std::atomic<int> syncs_ended = 0;
std::atomic<int> syncs_waiting = 0;
std::atomic<int> syncs_to_fail = 0;
std::atomic<int> directories_read = 0;

namespace {

std::atomic<bool> is_stalled = false;
std::mutex listener_mutex;
std::function<void(int)> listener;

int sync_by(long call, int descriptor) {
    ++syncs_waiting;
    is_stalled.wait(true);
    --syncs_waiting;
    ++syncs_ended;
    if (syncs_to_fail > 0) {
        --syncs_to_fail;
        errno = EIO;
        return -1;
    }
    return static_cast<int>(::syscall(call, descriptor));
}

ssize_t list(int descriptor, void* buffer, std::size_t size) {
    const ssize_t filled = ::syscall(SYS_getdents64, descriptor, buffer, size);
    if (filled == 0) {
        ++directories_read;
        const std::lock_guard lock{listener_mutex};
        if (listener) { listener(descriptor); }
    }
    return filled;
}

}  // namespace

stall::stall() noexcept { is_stalled = true; }

stall::~stall() {
    is_stalled = false;
    is_stalled.notify_all();
}

after_listing::after_listing(std::function<void(int)> then) {
    const std::lock_guard lock{listener_mutex};
    listener = std::move(then);
}

after_listing::~after_listing() {
    const std::lock_guard lock{listener_mutex};
    listener = nullptr;
}

}  // namespace rpcrdma::test::disk

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int fsync(int descriptor) { return rpcrdma::test::disk::sync_by(SYS_fsync, descriptor); }
extern "C" int fdatasync(int descriptor) { return rpcrdma::test::disk::sync_by(SYS_fdatasync, descriptor); }
extern "C" ssize_t getdents64(int descriptor, void* buffer, std::size_t size) noexcept {
    return rpcrdma::test::disk::list(descriptor, buffer, size);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
