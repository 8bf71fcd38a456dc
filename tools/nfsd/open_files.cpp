#include "open_files.hpp"

namespace nfsd {
namespace {

constexpr std::size_t max_entries = 128;
/// For so long a file that something else has moved out of the export, or given another ACL, can still be read and
/// written.
constexpr std::chrono::milliseconds lifetime{500};

}  // namespace

bool open_files::entry::still_allows(const caller& asking) const noexcept {
    const nfs3::attributes& now = file.attributes();
    return asking == who && now.mode == then.mode && now.uid == then.uid && now.gid == then.gid;
}

open_files::use open_files::find(const file_id& file, bool writing, std::chrono::steady_clock::time_point arrived) {
    std::unique_lock lock{mutex_};
    const auto place = entries_.find({file, writing});
    std::shared_ptr<entry> found = place != entries_.end() ? place->second : nullptr;
    lock.unlock();
    if (!found) { throw would_wait{}; }
    use known{std::move(found)};
    if (known->refreshed <= arrived) {
        const auto began = std::chrono::steady_clock::now();
        known->file.refresh(waiting::never);
        known->refreshed = began;
    }
    if (known->file.attributes().links == 0) { throw would_wait{}; }
    return known;
}

void open_files::keep(bool writing, const caller& who, node file, descriptor data) noexcept {
    if (!(writing ? system_.is_in_memory : system_.answers_from_memory)) { return; }
    attempt([&] {
        const table::key_type key{file.id(), writing};
        const auto made = std::make_shared<entry>(who, std::move(file), std::move(data));
        const std::lock_guard lock{mutex_};
        if (entries_.size() < max_entries) { entries_.try_emplace(key, made); }
        if (entries_.size() == 1) { filled_.notify_one(); }
    });
}

void open_files::forget(const node& file) noexcept {
    std::unique_lock lock{mutex_};
    const std::array last_holds{entries_.extract({file.id(), false}), entries_.extract({file.id(), true})};
    lock.unlock();  // Closing them may free the file's blocks, which takes time.
}

void open_files::close_now_and_then(const std::stop_token& stop) {
    std::unique_lock lock{mutex_};
    while (filled_.wait(lock, stop, [this] { return !entries_.empty(); })) {
        filled_.wait_for(lock, stop, lifetime, [] { return false; });
        auto old = std::exchange(entries_, {});
        lock.unlock();
        old.clear();
        lock.lock();
    }
}

}  // namespace nfsd
