#include "open_files.hpp"

namespace nfsd {
namespace {

constexpr std::size_t max_entries = 128;
/// For so long a file that something else has moved out of the export, or given another ACL, can still be read and
/// written.
constexpr std::chrono::milliseconds lifetime{500};

}  // namespace

bool open_files::entry::still_allows(const caller& asking) {
    if (asking != who) { return false; }
    file.refresh();
    const nfs3::attributes& now = file.attributes();
    return now.links > 0 && now.mode == then.mode && now.uid == then.uid && now.gid == then.gid;
}

std::shared_ptr<open_files::entry> open_files::find(const nfs3::handle& handle, bool writing) {
    const key wanted = key_of(handle, writing);
    const std::lock_guard lock{mutex_};
    const auto found = entries_.find(wanted);
    return found != entries_.end() ? found->second : nullptr;
}

void open_files::keep(const nfs3::handle& handle, bool writing, const caller& who, node file,
                      descriptor data) noexcept {
    if (!system_.is_in_memory && (writing || !system_.reads_without_waiting)) { return; }
    attempt([&] {
        auto made = std::make_shared<entry>(who, std::move(file), std::move(data));
        const std::lock_guard lock{mutex_};
        if (entries_.size() < max_entries) { entries_.try_emplace(key_of(handle, writing), std::move(made)); }
        filled_.notify_one();
    });
}

void open_files::forget(const node& file) noexcept {
    const std::lock_guard lock{mutex_};
    std::erase_if(entries_, [&](const auto& each) { return each.second->file.id() == file.id(); });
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
