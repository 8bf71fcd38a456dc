#pragma once
/// The disk as a server in this process sees it. The test program has its own fsync(), fdatasync() and getdents64().

#include <atomic>
#include <functional>

namespace rpcrdma::test::disk {

extern std::atomic<int> syncs_ended;
extern std::atomic<int> syncs_waiting;
/// So many of the next syncs fail with EIO. Like the kernel's, an error is reported once.
extern std::atomic<int> syncs_to_fail;
extern std::atomic<int> directories_read;

/// Syncs wait for as long as it lives.
class stall {
public:
    stall() noexcept;
    stall(const stall&) = delete;
    stall& operator=(const stall&) = delete;
    ~stall();
};

/// While it lives, a thread that has read a directory to its end calls `then` with the directory's descriptor.
class after_listing {
public:
    explicit after_listing(std::function<void(int)> then);
    after_listing(const after_listing&) = delete;
    after_listing& operator=(const after_listing&) = delete;
    ~after_listing();
};

}  // namespace rpcrdma::test::disk
