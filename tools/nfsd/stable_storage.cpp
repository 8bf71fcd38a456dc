#include "stable_storage.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <bit>
#include <random>

namespace nfsd {
namespace {

using namespace std::chrono_literals;

/// A program on this host cannot run a file that we hold, so we do not hold it for long.
constexpr auto max_idle = 5s;
constexpr auto flush_interval = 1s;

/// At most 4096, and an eighth of the descriptors that the process may have.
std::size_t count_spare_descriptors() noexcept {
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    return std::min<rlim_t>(4096, limit.rlim_cur / 8);
}

}  // namespace

struct stable_storage::dirty_file {
    descriptor held;
    /// One sync uses an error up, so no other may end before that one has changed the verifier.
    std::mutex syncing;
    std::atomic<std::uint64_t> writes_ended = 0;
    // These two are under the table's mutex.
    std::uint64_t writes_begun = 0;
    clock::time_point last_write;
};

stable_storage::unstable_write::~unstable_write() {
    if (file_) { ++file_->writes_ended; }
}

stable_storage::stable_storage(int root, bool is_in_memory)
    : root_{root},
      is_in_memory_{is_in_memory},
      max_dirty_files_{count_spare_descriptors()},
      verifier_{std::uint64_t{std::random_device{}()} << 32U | std::random_device{}()} {}

nfs3::verifier stable_storage::verifier() const noexcept { return std::bit_cast<nfs3::verifier>(verifier_.load()); }

stable_storage::unstable_write stable_storage::begin_unstable_write(const file_id& file, const descriptor& open) {
    if (is_in_memory_) { return {nullptr, true}; }
    const std::lock_guard lock{mutex_};
    auto found = dirty_.find(file);
    if (found == dirty_.end()) {
        auto made = std::make_shared<dirty_file>();
        if (dirty_.size() < max_dirty_files_) { made->held = descriptor{::fcntl(open.get(), F_DUPFD_CLOEXEC, 0)}; }
        if (!made->held) { return {nullptr, false}; }
        found = dirty_.emplace(file, std::move(made)).first;
        filled_.notify_one();
    }
    ++found->second->writes_begun;
    found->second->last_write = clock::now();
    return {found->second, true};
}

void stable_storage::commit(const file_id& file, const descriptor& open) {
    std::unique_lock lock{mutex_};
    const auto found = dirty_.find(file);
    const std::shared_ptr<dirty_file> held = found != dirty_.end() ? found->second : nullptr;
    lock.unlock();
    if (!held) { return sync(open); }
    const status outcome = flush(file, *held);
    require(outcome == status::ok, outcome);
}

void stable_storage::forget(const file_id& file) noexcept {
    std::unique_lock lock{mutex_};
    const auto last_hold = dirty_.extract(file);
    lock.unlock();  // Closing it frees the file's blocks, which takes time.
}

void stable_storage::sync(const descriptor& open, nfs3::stability wanted) {
    const status outcome = note(wanted == nfs3::stability::data_sync ? ::fdatasync(open.get()) : ::fsync(open.get()));
    require(outcome == status::ok, outcome);
}

void stable_storage::sync(const node& file) {
    if (!file.is(nfs3::file_type::regular) && !file.is(nfs3::file_type::directory)) { return; }
    const descriptor readable{::open(file.path().c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    if (readable) { return sync(readable); }
    const status outcome = note(::syncfs(root_));
    require(outcome == status::ok, outcome);
}

/// Takes what a sync returned. Data that was lost may be another client's, who learns of it by the verifier.
status stable_storage::note(int synced) noexcept {
    if (synced == 0 || errno == EINVAL) { return status::ok; }  // The file system has nothing to sync.
    const status cause = status_of(errno);
    ++verifier_;
    return cause == status::nospc || cause == status::dquot ? cause : status::io;
}

status stable_storage::flush(const file_id& id, dirty_file& file) noexcept {
    const std::lock_guard one_sync{file.syncing};
    const std::uint64_t covered = file.writes_ended;
    const status outcome = note(::fsync(file.held.get()));

    const std::lock_guard lock{mutex_};
    const auto found = dirty_.find(id);
    if (found != dirty_.end() && found->second.get() == &file && file.writes_begun == covered) { dirty_.erase(found); }
    return outcome;
}

void stable_storage::flush_idle_files(const std::stop_token& stop) noexcept {
    std::unique_lock lock{mutex_};
    while (!stop.stop_requested() && filled_.wait(lock, stop, [this] { return !dirty_.empty(); })) {
        filled_.wait_for(lock, stop, flush_interval, [] { return false; });
        for (auto next = dirty_.begin(); next != dirty_.end() && !stop.stop_requested();) {
            auto [id, file] = *next;
            if (clock::now() - file->last_write >= max_idle) {
                lock.unlock();
                static_cast<void>(flush(id, *file));
                file.reset();
                lock.lock();
            }
            next = dirty_.upper_bound(id);
        }
    }
}

}  // namespace nfsd
