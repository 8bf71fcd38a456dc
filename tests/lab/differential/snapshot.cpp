#include "snapshot.hpp"

#include <fmt/format.h>

#include <sys/xattr.h>

#include <fstream>
#include <sstream>
#include <vector>

namespace differential {
namespace {

namespace fs = std::filesystem;

file_state state_of(const fs::path& path) {
    file_state state{};
    if (::lstat(path.c_str(), &state.status) != 0) { throw std::system_error{errno, std::system_category(), path}; }
    std::ostringstream data;
    if (S_ISLNK(state.status.st_mode)) { data << fs::read_symlink(path); }
    if (S_ISREG(state.status.st_mode)) { data << std::ifstream{path}.rdbuf(); }
    state.description =
        fmt::format("{} data {:x} acl {} default {}", describe(state.status), std::hash<std::string>{}(data.str()),
                    describe_acl(path, access_acl), describe_acl(path, default_acl));
    return state;
}

std::string describe_time(timespec stat::* which, const struct stat* before, const struct stat& after) {
    const timespec& now = after.*which;
    if (now.tv_sec <= latest_given_time) { return fmt::format("{}.{}", now.tv_sec, now.tv_nsec); }
    if (before == nullptr) { return "new"; }
    const timespec& then = before->*which;
    return now.tv_sec == then.tv_sec && now.tv_nsec == then.tv_nsec ? "kept" : "changed";
}

}  // namespace

snapshot take_snapshot(const fs::path& top) {
    snapshot taken{{".", state_of(top)}};
    for (const fs::directory_entry& each : fs::recursive_directory_iterator{top}) {
        taken.emplace(each.path().lexically_relative(top), state_of(each));
    }
    return taken;
}

std::map<std::string, std::string> describe(const snapshot& before, const snapshot& after) {
    std::map<ino_t, const struct stat*> earlier;
    for (const auto& [path, state] : before) { earlier[state.status.st_ino] = &state.status; }
    std::map<std::string, std::string> lines;
    for (const auto& [path, state] : after) {
        const struct stat* then = earlier[state.status.st_ino];
        lines[path] = fmt::format(
            "{} atime {} mtime {} ctime {}", state.description, describe_time(&stat::st_atim, then, state.status),
            describe_time(&stat::st_mtim, then, state.status), describe_time(&stat::st_ctim, then, state.status));
    }
    return lines;
}

std::string describe(const struct stat& status) {
    return fmt::format("mode {:o} owner {}:{} links {} size {} device {:x}", status.st_mode, status.st_uid,
                       status.st_gid, status.st_nlink, status.st_size, status.st_rdev);
}

std::string describe_acl(const fs::path& path, const char* attribute) {
    std::vector<unsigned char> value(256);
    const ssize_t size = ::lgetxattr(path.c_str(), attribute, value.data(), value.size());
    if (size < 0) { return errno == ENODATA ? "none" : std::system_category().message(errno); }
    value.resize(static_cast<std::size_t>(size));
    return fmt::format("{:02x}", fmt::join(value, ""));
}

}  // namespace differential
