#pragma once

#include "node.hpp"
#include "tools/common/threads.hpp"

#include <atomic>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

namespace nfsd {

/// Puts changes on the disk, and changes the write verifier whenever data may have been lost on the way (RFC 1813,
/// section 3.3.21). Safe to use from any thread.
///
/// The kernel reports a failed write-back to each descriptor that was open when it happened, but to later ones only if
/// nobody has been told yet. So a file is held open from before its first unstable WRITE until a sync has covered its
/// last. If no COMMIT comes, a thread of this class does that sync.
class stable_storage {
    struct dirty_file;

public:
    /// While it lives, the file counts as being written.
    class unstable_write {
    public:
        unstable_write(const unstable_write&) = delete;
        unstable_write& operator=(const unstable_write&) = delete;
        ~unstable_write();

        /// False if too many files are held already. The WRITE must then be made stable.
        explicit operator bool() const noexcept { return is_covered_; }

    private:
        friend class stable_storage;

        unstable_write(std::shared_ptr<dirty_file> file, bool is_covered) noexcept
            : file_{std::move(file)}, is_covered_{is_covered} {}

        std::shared_ptr<dirty_file> file_;
        bool is_covered_;
    };

    /// `root` is any open descriptor on the file system, and must outlive this.
    stable_storage(int root, bool is_in_memory);

    /// WRITE reads it before it writes and COMMIT after it syncs, so that the two differ if data was lost in between.
    [[nodiscard]] nfs3::verifier verifier() const noexcept;

    /// `open` is open for writing, and nothing has been written through it yet.
    [[nodiscard]] unstable_write begin_unstable_write(const file_id& file, const descriptor& open);
    /// Syncs all that has been written to the file.
    void commit(const file_id& file, const descriptor& open);
    /// So that the space of a file that was removed is free at once.
    void forget(const file_id& file) noexcept;

    /// These follow a change, so they never fail with a status that invites the client to make it again.
    void sync(const descriptor& open, nfs3::stability wanted = nfs3::stability::file_sync);
    /// Does nothing for a link or a special file, which cannot be opened.
    void sync(const node& file);

private:
    using clock = std::chrono::steady_clock;

    [[nodiscard]] status note(int synced) noexcept;
    [[nodiscard]] status flush(const file_id& id, dirty_file& file) noexcept;
    void flush_idle_files(const std::stop_token& stop) noexcept;

    int root_;
    bool is_in_memory_;
    std::size_t max_dirty_files_;
    std::atomic<std::uint64_t> verifier_;
    std::mutex mutex_;
    std::condition_variable_any filled_;
    std::map<file_id, std::shared_ptr<dirty_file>> dirty_;
    std::jthread flusher_ = tools::start_thread([this](const std::stop_token& stop) { flush_idle_files(stop); });
};

}  // namespace nfsd
