#pragma once

#include "lru_map.hpp"
#include "node.hpp"

#include <chrono>
#include <mutex>

namespace nfsd {

/// What disk threads have learnt about files that only a change of their ctime can alter, such as a right or an
/// extended attribute, so that a network thread need not ask the disk. Safe to use from any thread.
template <class Key, class Fact>
class file_facts {
public:
    /// `file` is fresh. A thread that may wait always calls `learn`, and any other needs the fact to be here.
    template <class Learn>
    Fact get(const Key& key, const node& file, waiting waits, const Learn& learn) {
        const nfs3::attributes& now = file.attributes();
        const stamp seen{now.changed, now.mode, now.uid, now.gid};
        if (waits == waiting::never) {
            const std::lock_guard lock{mutex_};
            const entry* known = entries_.use(key);
            if (known == nullptr || known->seen != seen) { throw would_wait{}; }
            return known->fact;
        }
        const bool is_lasting = has_settled(now.changed);
        const Fact fact = learn();
        if (is_lasting) {
            const std::lock_guard lock{mutex_};
            attempt([&] { entries_.put(key, {seen, fact}, max_entries); });
        }
        return fact;
    }

private:
    static constexpr std::size_t max_entries = 32768;

    struct stamp {
        nfs3::timestamp changed;
        std::uint32_t mode = 0;
        std::uint32_t uid = 0;
        std::uint32_t gid = 0;

        bool operator==(const stamp&) const = default;
    };
    struct entry {
        stamp seen;
        Fact fact{};
    };

    /// Whether a further change would get another ctime. That comes from a clock which moves in ticks, and some file
    /// systems keep only its seconds.
    static bool has_settled(const nfs3::timestamp& changed) noexcept {
        using namespace std::chrono;
        const auto tick = changed.nanoseconds == 0 ? 2000ms : 50ms;
        return system_clock::now().time_since_epoch() >
               seconds{changed.seconds} + nanoseconds{changed.nanoseconds} + tick;
    }

    std::mutex mutex_;
    lru_map<Key, entry> entries_;
};

}  // namespace nfsd
