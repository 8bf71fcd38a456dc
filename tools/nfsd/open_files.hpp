#pragma once

#include "caller.hpp"
#include "file_system.hpp"
#include "tools/common/threads.hpp"

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

namespace nfsd {

/// The files that have just been read or written, each kept open for a moment, so that the next READ or WRITE needs
/// neither a path nor another thread. Only those on a file system that can promise not to wait for a disk.
/// Safe to use from any thread.
class open_files {
public:
    struct entry {
        entry(caller allowed, node held, descriptor opened) noexcept
            : who{std::move(allowed)}, then{held.attributes()}, file{std::move(held)}, data{std::move(opened)} {}

        /// Whether what was allowed still is, as far as the mode and owners tell.
        [[nodiscard]] bool still_allows(const caller& asking) const noexcept;

        caller who;
        nfs3::attributes then;
        std::mutex mutex;  // For these two.
        std::chrono::steady_clock::time_point refreshed;
        node file;
        descriptor data;
    };

    /// An entry that is locked.
    class use {
    public:
        explicit use(std::shared_ptr<entry> found) : entry_{std::move(found)}, lock_{entry_->mutex} {}
        entry* operator->() const noexcept { return entry_.get(); }
        /// Runs `transfer` on the descriptor, and lets other threads have the entry meanwhile.
        auto unlocked(const auto& transfer) {
            lock_.unlock();
            auto outcome = transfer(std::as_const(entry_->data));
            lock_.lock();
            return outcome;
        }

    private:
        std::shared_ptr<entry> entry_;
        std::unique_lock<std::mutex> lock_;
    };

    /// `system` must outlive it.
    explicit open_files(const file_system& system) : system_{system} {}

    /// For a network thread. The attributes are from after `arrived`. Throws `would_wait` if the file is not here, or
    /// has been removed.
    [[nodiscard]] use find(const file_id& file, bool writing, std::chrono::steady_clock::time_point arrived);
    /// If there is room.
    void keep(bool writing, const caller& who, node file, descriptor data) noexcept;
    /// So that a new ACL counts at once, and the space of a file that was removed is free at once.
    void forget(const node& file) noexcept;

private:
    using table = std::map<std::pair<file_id, bool>, std::shared_ptr<entry>>;

    void close_now_and_then(const std::stop_token& stop);

    const file_system& system_;
    std::mutex mutex_;
    std::condition_variable_any filled_;
    table entries_;
    std::jthread closer_ = tools::start_thread([this](const std::stop_token& stop) { close_now_and_then(stop); });
};

}  // namespace nfsd
