#pragma once
/// What an export holds, read on the server's side and put into words that two exports can share.

#include <sys/stat.h>

#include <filesystem>
#include <map>
#include <string>

namespace differential {

struct file_state {
    struct stat status;
    /// Its type, mode, owners, links, ACLs, and its data or target.
    std::string description;
};

/// By the path from the top, which is ".".
using snapshot = std::map<std::string, file_state>;

snapshot take_snapshot(const std::filesystem::path& top);

/// A line for each file of `after`, which also says which of its times are not those in `before`.
std::map<std::string, std::string> describe(const snapshot& before, const snapshot& after);

/// All that two servers should agree on, but for the times.
std::string describe(const struct stat& status);
/// Of a file's ACL, in hexadecimal, or why it has none.
std::string describe_acl(const std::filesystem::path& path, const char* attribute);

inline constexpr const char* access_acl = "system.posix_acl_access";
inline constexpr const char* default_acl = "system.posix_acl_default";
/// The times that operations give are before this one, and the clock is past it.
inline constexpr time_t latest_given_time = 1'000'000;

}  // namespace differential
