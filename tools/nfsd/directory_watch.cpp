#include "directory_watch.hpp"

#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

namespace nfsd {

directory_watch::directory_watch() : events_{::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)}, misses_nothing_{events_} {
    std::ifstream{"/proc/sys/fs/inotify/max_user_watches"} >> max_watches_;
    max_watches_ /= 2;
}

void directory_watch::add(const descriptor& directory, std::uint64_t inode) {
    misses_nothing_ = misses_nothing_ && inodes_.size() < max_watches_;
    if (!misses_nothing_) { return; }
    const int watch = ::inotify_add_watch(events_.get(), proc_path{directory.get()}.c_str(), IN_CREATE | IN_MOVED_TO);
    misses_nothing_ = watch >= 0;
    inodes_[watch] = inode;
}

bool directory_watch::has_events() const noexcept { return waiting_bytes() > 0; }

std::vector<directory_watch::event> directory_watch::take_events() {
    std::vector<char> bytes(waiting_bytes());
    if (bytes.empty()) { return {}; }
    const ssize_t size = ::read(events_.get(), bytes.data(), bytes.size());
    if (size < 0) { misses_nothing_ = false; }

    std::vector<event> taken;
    inotify_event next{};
    for (ssize_t at = 0; at < size; at += static_cast<ssize_t>(sizeof next + next.len)) {
        std::memcpy(&next, &bytes[at], sizeof next);
        if ((next.mask & IN_Q_OVERFLOW) != 0) { misses_nothing_ = false; }
        const auto watched = inodes_.find(next.wd);
        if (watched == inodes_.end()) { continue; }
        if (next.len > 0) {
            taken.push_back({watched->second, &bytes[at + sizeof next]});
        } else if ((next.mask & IN_IGNORED) != 0) {
            taken.push_back({watched->second, {}});
            inodes_.erase(watched);
        }
    }
    return taken;
}

std::size_t directory_watch::waiting_bytes() const noexcept {
    int size = 0;
    return ::ioctl(events_.get(), FIONREAD, &size) == 0 ? static_cast<std::size_t>(size) : 0;
}

}  // namespace nfsd
