/// Makes the same random operations through two NFS mounts, and compares their results and what they leave behind.
///
///     differential FIRST-SEED OPERATIONS OUR-MOUNT OUR-EXPORT LINUX-MOUNT LINUX-EXPORT
///
/// Each seed has a new directory and 250 operations, and ends at its first difference. It must run as root.

#include "operations.hpp"

#include <fmt/format.h>

#include <grp.h>
#include <unistd.h>

#include <algorithm>
#include <span>
#include <utility>

namespace differential {
namespace {

namespace fs = std::filesystem;

constexpr unsigned operations_per_seed = 250;

void become(const user& who) {
    if (::setresuid(0, 0, 0) != 0 || ::setgroups(who.groups.size(), who.groups.data()) != 0 ||
        ::setresgid(who.gid, who.gid, 0) != 0 || ::setresuid(who.uid, who.uid, 0) != 0) {
        throw std::system_error{errno, std::system_category(), "changing the user"};
    }
}

/// File times move in ticks, so a change shows only on a later tick than the one before it.
void wait_for_a_tick() {
    timespec before{};
    ::clock_gettime(CLOCK_REALTIME_COARSE, &before);
    for (timespec now = before; now.tv_nsec == before.tv_nsec; ::clock_gettime(CLOCK_REALTIME_COARSE, &now)) {
        ::usleep(500);
    }
}

/// The one listed difference that these operations meet: where a user changes a file's size, Linux's server keeps its
/// set-ID bits. This drops them as truncate() would locally, and returns whether there were any.
bool drop_set_id_bits(const fs::path& top, const snapshot& before, const snapshot& after, const user& who) {
    bool has_dropped = false;
    for (const auto& [path, state] : after) {
        const struct stat& now = state.status;
        if (who.uid == 0 || !S_ISREG(now.st_mode) || !before.contains(path)) { continue; }
        const struct stat& then = before.at(path).status;
        const bool is_member = now.st_gid == who.gid || std::ranges::count(who.groups, now.st_gid) > 0;
        const mode_t lost = now.st_mode & (S_ISUID | ((now.st_mode & S_IXGRP) != 0 || !is_member ? S_ISGID : 0));
        if (then.st_ino != now.st_ino || then.st_size == now.st_size || lost == 0) { continue; }
        fs::permissions(top / path, static_cast<fs::perms>(lost), fs::perm_options::remove);
        has_dropped = true;
    }
    return has_dropped;
}

enum class server : std::uint8_t { ours, linuxs };

/// One server's directory for one seed.
class side {
public:
    side(server kind, const fs::path& mount, const fs::path& exported, unsigned seed)
        : kind_{kind}, mount_{mount / std::to_string(seed)}, export_{exported / std::to_string(seed)} {
        fs::create_directory(mount_);
        fs::permissions(mount_, fs::perms::all);
        tree_ = take_snapshot(export_);
    }

    /// A line for each file, and one for the result.
    std::map<std::string, std::string> apply(const operation& next) {
        fs::current_path(mount_);
        ::umask(next.umask);
        become(next.who);
        std::string result;
        try {
            result = next.run();
            ++successes;
        } catch (const std::system_error& thrown) { result = thrown.code().message(); }
        become({0, 0, {}});

        previous_ = std::exchange(tree_, take_snapshot(export_));
        if (kind_ == server::linuxs && drop_set_id_bits(export_, previous_, tree_, next.who)) {
            tree_ = take_snapshot(export_);
        }
        auto lines = describe(previous_, tree_);
        lines["the result"] = result;
        return lines;
    }
    [[nodiscard]] const snapshot& tree() const noexcept { return tree_; }
    [[nodiscard]] std::string before(const std::string& path) const {
        return previous_.contains(path) ? previous_.at(path).description : "";
    }

    unsigned successes = 0;

private:
    server kind_;
    fs::path mount_;
    fs::path export_;
    snapshot previous_;
    snapshot tree_;
};

/// Returns whether the two agreed.
bool compare(side& ours, side& linuxs, unsigned seed) {
    std::mt19937 random{seed};
    for (unsigned step = 0; step < operations_per_seed; ++step) {
        const operation next = draw_operation(random, linuxs.tree());
        wait_for_a_tick();
        auto expected = linuxs.apply(next);
        auto got = ours.apply(next);
        if (got == expected) { continue; }

        fmt::print("seed {}, step {}: user {} with umask {:o}: {}: {}\n", seed, step, next.who.uid, next.umask,
                   next.description, expected["the result"]);
        for (const auto& [path, line] : expected) { got.try_emplace(path); }
        for (const auto& [path, line] : got) {
            if (line == expected[path]) { continue; }
            fmt::print("  {}\n    was:   {}\n    Linux: {}\n    ours:  {}\n", path, linuxs.before(path), expected[path],
                       line);
        }
        return false;
    }
    return true;
}

int run(std::span<char*> arguments) {
    const auto first = static_cast<unsigned>(std::stoul(arguments[0]));
    const auto seeds = static_cast<unsigned>(std::stoul(arguments[1])) / operations_per_seed;
    unsigned differing = 0;
    unsigned successes = 0;
    for (unsigned seed = first; seed < first + seeds; ++seed) {
        side ours{server::ours, arguments[2], arguments[3], seed};
        side linuxs{server::linuxs, arguments[4], arguments[5], seed};
        differing += compare(ours, linuxs, seed) ? 0 : 1;
        successes += linuxs.successes;
        static_cast<void>(std::fflush(stdout));
    }
    const unsigned operations = seeds * operations_per_seed;
    fmt::print("{} of {} seeds differ; {} of {} operations succeeded on Linux\n", differing, seeds, successes,
               operations);
    // Two mounts that refuse everything would agree too.
    return differing == 0 && successes > operations / 3 ? 0 : 1;
}

}  // namespace
}  // namespace differential

int main(int argc, char** argv) try {
    if (argc != 7) { throw std::invalid_argument{"it takes a seed, a count, and two pairs of a mount and its export"}; }
    return differential::run({argv + 1, argv + argc});
} catch (const std::exception& thrown) {
    static_cast<void>(std::fprintf(stderr, "differential: %s\n", thrown.what()));
    return 2;
}
