#include "operations.hpp"

#include <fmt/format.h>

#include <fcntl.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

namespace differential {
namespace {

namespace fs = std::filesystem;

const std::array<user, 4> users{{{0, 0, {}}, {1001, 100, {200}}, {1002, 100, {}}, {1003, 300, {200}}}};
constexpr std::array<gid_t, 4> groups{0, 100, 200, 300};
constexpr std::size_t most_files = 24;

template <class Integer>
Integer checked(Integer returned) {
    if (returned < 0) { throw std::system_error{errno, std::system_category()}; }
    return returned;
}

/// Runs `use` on an open file. NFS may report an error as late as close().
std::string with_open(const std::string& path, int flags, mode_t mode, const std::function<std::string(int)>& use) {
    const int open = checked(::open(path.c_str(), flags | O_NONBLOCK | O_NOFOLLOW, mode));
    std::string learned;
    try {
        learned = use(open);
    } catch (const std::system_error&) {
        ::close(open);
        throw;
    }
    checked(::close(open));
    return learned;
}

/// Draws one operation.
class drawing {
public:
    drawing(std::mt19937& random, const snapshot& tree) : random_{random}, tree_{tree} {}

    operation draw() {
        using kind = void (drawing::*)();
        static constexpr std::array<kind, 6> growing{&drawing::write,   &drawing::write, &drawing::make_directory,
                                                     &drawing::symlink, &drawing::link,  &drawing::make_node};
        static constexpr std::array<kind, 2> shrinking{&drawing::unlink, &drawing::remove_directory};
        static constexpr std::array<kind, 15> others{
            &drawing::write, &drawing::rename,    &drawing::truncate, &drawing::chmod,   &drawing::chmod,
            &drawing::chown, &drawing::set_times, &drawing::set_acl,  &drawing::get_acl, &drawing::read,
            &drawing::stat,  &drawing::access,    &drawing::list,     &drawing::unlink,  &drawing::read_link};
        made_.who = one_of(users);
        made_.umask = one_of(std::array<mode_t, 4>{0, 002, 022, 077});
        if (below(3) > 0) {
            (this->*one_of(others))();
        } else {
            (this->*(below(most_files) >= tree_.size() ? one_of(growing) : one_of(shrinking)))();
        }
        return made_;
    }

private:
    unsigned below(std::size_t limit) { return static_cast<unsigned>(random_() % limit); }
    template <class Choices>
    typename Choices::value_type one_of(const Choices& choices) {
        return choices.at(below(choices.size()));
    }

    /// Usually of that type, and often for its owner to work on.
    std::string old_name(mode_t type = 0) {
        std::vector<std::string> fitting;
        const bool takes_any = type == 0 || below(8) == 0;
        for (const auto& [path, state] : tree_) {
            const bool is_spared = path == "." && type != S_IFDIR;
            if (!is_spared && (takes_any || (state.status.st_mode & S_IFMT) == type)) { fitting.push_back(path); }
        }
        if (fitting.empty()) { return "none"; }
        std::string path = one_of(fitting);
        const auto* const owner = std::ranges::find(users, tree_.at(path).status.st_uid, &user::uid);
        if (below(3) == 0) { made_.who = *owner; }
        return path;
    }
    std::string new_name() {
        const std::string parent = old_name(S_IFDIR);
        return fmt::format("{}/{:c}", parent, 'a' + below(8));
    }
    /// Permissions are given more often than not, or little would succeed.
    mode_t any_mode() {
        const mode_t some = below(01000);
        const mode_t special = below(4) == 0 ? below(8) << 9U : 0;
        return some | below(01000) | special;
    }
    timespec any_time() {
        const long nanoseconds = one_of(std::array<long, 4>{UTIME_NOW, UTIME_OMIT, 0, 123'456'789});
        return {below(latest_given_time), nanoseconds};
    }

    /// For a system call that tells only whether it worked.
    void becomes(std::string description, const std::function<int()>& call) {
        asks(std::move(description), [call] { return std::to_string(checked(call())); });
    }
    void asks(std::string description, std::function<std::string()> run) {
        made_.description = std::move(description);
        made_.run = std::move(run);
    }

    void write() {
        const int flags = one_of(
            std::array{0, O_TRUNC, O_APPEND, O_SYNC, O_CREAT, O_CREAT | O_EXCL, O_CREAT | O_TRUNC, O_CREAT | O_APPEND});
        const std::string path = (flags & O_CREAT) != 0 && below(4) > 0 ? new_name() : old_name(S_IFREG);
        const mode_t mode = any_mode();
        const std::size_t size = one_of(std::array{0, 1, 100, 9001});
        const std::string data(size, static_cast<char>('a' + below(26)));
        const off_t offset = below(200);
        asks(fmt::format("open {} flags {:o} mode {:o}, write {} at {}", path, flags, mode, size, offset), [=] {
            return with_open(path, O_WRONLY | flags, mode, [&](int open) {
                return std::to_string(checked(::pwrite(open, data.data(), data.size(), offset)));
            });
        });
    }
    void read() {
        const std::string path = old_name(S_IFREG);
        asks("read " + path, [=] {
            return with_open(path, O_RDONLY, 0, [](int open) {
                std::string data(20'000, '\0');
                data.resize(static_cast<std::size_t>(checked(::read(open, data.data(), data.size()))));
                return fmt::format("{} bytes, {:x}", data.size(), std::hash<std::string>{}(data));
            });
        });
    }
    void truncate() {
        const std::string path = old_name(S_IFREG);
        const off_t size = one_of(std::array{0, 1, 100, 5000});
        becomes(fmt::format("truncate {} to {}", path, size), [=] { return ::truncate(path.c_str(), size); });
    }
    void make_directory() {
        const std::string path = new_name();
        const mode_t mode = any_mode() | 0700;
        becomes(fmt::format("mkdir {} mode {:o}", path, mode), [=] { return ::mkdir(path.c_str(), mode); });
    }
    void make_node() {
        const std::string path = new_name();
        const mode_t type = one_of(std::array<mode_t, 4>{S_IFIFO, S_IFSOCK, S_IFCHR, S_IFREG});
        const mode_t mode = type | any_mode();
        becomes(fmt::format("mknod {} mode {:o}", path, mode),
                [=] { return ::mknod(path.c_str(), mode, makedev(1, 3)); });
    }
    void symlink() {
        const std::string path = new_name();
        const std::string target(1, static_cast<char>('a' + below(8)));
        becomes(fmt::format("symlink {} to {}", path, target), [=] { return ::symlink(target.c_str(), path.c_str()); });
    }
    void read_link() {
        const std::string path = old_name(S_IFLNK);
        asks("readlink " + path, [=] { return fs::read_symlink(path).string(); });
    }
    void link() {
        const std::string to = new_name();
        const std::string from = old_name();
        becomes(fmt::format("link {} as {}", from, to), [=] { return ::link(from.c_str(), to.c_str()); });
    }
    void rename() {
        const std::string to = below(3) == 0 ? old_name() : new_name();
        const std::string from = old_name();
        becomes(fmt::format("rename {} to {}", from, to), [=] { return ::rename(from.c_str(), to.c_str()); });
    }
    void unlink() {
        const std::string path = old_name();
        becomes("unlink " + path, [=] { return ::unlink(path.c_str()); });
    }
    void remove_directory() {
        const std::string path = old_name(S_IFDIR);
        becomes("rmdir " + path, [=] { return ::rmdir(path.c_str()); });
    }
    void chmod() {
        const std::string path = old_name();
        const mode_t mode = any_mode();
        becomes(fmt::format("chmod {} to {:o}", path, mode), [=] { return ::chmod(path.c_str(), mode); });
    }
    void chown() {
        const std::string path = old_name();
        const uid_t uid = below(2) == 0 ? one_of(users).uid : -1;
        const gid_t gid = below(3) > 0 ? one_of(groups) : -1;
        becomes(fmt::format("chown {} to {}:{}", path, static_cast<int>(uid), static_cast<int>(gid)),
                [=] { return ::lchown(path.c_str(), uid, gid); });
    }
    void set_times() {
        const std::string path = old_name();
        const std::array times{any_time(), any_time()};
        becomes(fmt::format("set the times of {} with nanoseconds {} and {}", path, times[0].tv_nsec, times[1].tv_nsec),
                [=] { return ::utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW); });
    }
    void set_acl() {
        const char* attribute = one_of(std::array{access_acl, default_acl});
        const std::string path = old_name(attribute == default_acl ? S_IFDIR : 0);
        if (below(5) == 0) {
            becomes(fmt::format("remove {} of {}", attribute, path),
                    [=] { return ::removexattr(path.c_str(), attribute); });
            return;
        }
        // Each entry is two words: its tag with its rights, and its id.
        std::vector<std::uint32_t> value{POSIX_ACL_XATTR_VERSION};
        const auto add = [&](std::uint32_t tag, std::uint32_t id = ACL_UNDEFINED_ID) {
            value.insert(value.end(), {tag | (any_mode() & 7U) << 16U, id});
        };
        const unsigned named = below(4);
        add(ACL_USER_OBJ);
        if ((named & 1U) != 0) { add(ACL_USER, one_of(users).uid); }
        add(ACL_GROUP_OBJ);
        if ((named & 2U) != 0) { add(ACL_GROUP, one_of(groups)); }
        if (named != 0 || below(2) == 0) { add(ACL_MASK); }
        add(ACL_OTHER);
        becomes(fmt::format("set {} of {} to {:x}", attribute, path, fmt::join(value, " ")),
                [=] { return ::setxattr(path.c_str(), attribute, value.data(), value.size() * sizeof value[0], 0); });
    }
    void get_acl() {
        const std::string path = old_name();
        asks("get the ACLs of " + path,
             [=] { return fmt::format("{} and {}", describe_acl(path, access_acl), describe_acl(path, default_acl)); });
    }
    void stat() {
        const std::string path = old_name();
        asks("stat " + path, [=] {
            struct stat status{};
            checked(::lstat(path.c_str(), &status));
            return describe(status);
        });
    }
    void access() {
        const std::string path = old_name();
        const int rights = static_cast<int>(below(8));
        becomes(fmt::format("access {} for {}", path, rights), [=] { return ::access(path.c_str(), rights); });
    }
    void list() {
        const std::string path = old_name(S_IFDIR);
        asks("list " + path, [=] {
            std::set<std::string> names;
            for (const fs::directory_entry& each : fs::directory_iterator{path}) {
                names.insert(each.path().filename());
            }
            return fmt::format("{}", fmt::join(names, " "));
        });
    }

    std::mt19937& random_;
    const snapshot& tree_;
    operation made_{};
};

}  // namespace

operation draw_operation(std::mt19937& random, const snapshot& tree) { return drawing{random, tree}.draw(); }

}  // namespace differential
