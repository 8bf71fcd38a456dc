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

/// The files that have just been read or written, each kept open for a moment, so that the next small READ or WRITE
/// needs neither a path nor another thread. Only those on a file system that can promise not to wait for a disk.
/// Safe to use from any thread.
class open_files {
public:
    struct entry {
        entry(caller allowed, node held, descriptor opened) noexcept
            : who{std::move(allowed)}, then{held.attributes()}, file{std::move(held)}, data{std::move(opened)} {}

        /// Refreshes the attributes. Returns whether what was allowed still is, as far as the mode and owners tell.
        [[nodiscard]] bool still_allows(const caller& asking);

        caller who;
        nfs3::attributes then;
        std::mutex mutex;  // For `file`, whose attributes change.
        node file;
        descriptor data;
    };

    /// `system` must outlive it.
    explicit open_files(const file_system& system) : system_{system} {}

    /// Null if there is none.
    [[nodiscard]] std::shared_ptr<entry> find(const nfs3::handle& handle, bool writing);
    /// If there is room.
    void keep(const nfs3::handle& handle, bool writing, const caller& who, node file, descriptor data) noexcept;
    /// So that a new ACL counts at once, and the space of a file that was removed is free at once.
    void forget(const node& file) noexcept;

private:
    using key = std::pair<std::string, bool>;

    [[nodiscard]] static key key_of(const nfs3::handle& handle, bool writing) {
        return {{reinterpret_cast<const char*>(handle.data()), handle.size()}, writing};
    }
    void close_now_and_then(const std::stop_token& stop);

    const file_system& system_;
    std::mutex mutex_;
    std::condition_variable_any filled_;
    std::map<key, std::shared_ptr<entry>> entries_;
    std::jthread closer_ = tools::start_thread([this](const std::stop_token& stop) { close_now_and_then(stop); });
};

}  // namespace nfsd
