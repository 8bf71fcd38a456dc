#pragma once
/// Random operations on files, each by one of several users.

#include "snapshot.hpp"

#include <functional>
#include <random>
#include <vector>

namespace differential {

struct user {
    uid_t uid;
    gid_t gid;
    std::vector<gid_t> groups;
};

struct operation {
    user who;
    mode_t umask;
    std::string description;
    /// Works below the current directory. It returns what it learned, or throws a std::system_error.
    std::function<std::string()> run;
};

/// Most often it is by a user who has a chance, on names that `tree` has or could have.
operation draw_operation(std::mt19937& random, const snapshot& tree);

}  // namespace differential
