#pragma once

#include "tests/support/catch.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

namespace rpcrdma::test {

/// A program that a test has started, and that is killed when this ends.
class child {
public:
    explicit child(std::vector<std::string> words) {
        std::vector<char*> arguments(words.size() + 1);
        std::ranges::transform(words, arguments.begin(), [](std::string& each) { return each.data(); });
        std::array<int, 2> ends{};
        REQUIRE(::pipe2(ends.data(), O_CLOEXEC) == 0);
        posix_spawn_file_actions_t actions{};
        ::posix_spawn_file_actions_init(&actions);
        ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
        const int error = ::posix_spawnp(&id_, arguments[0], &actions, nullptr, arguments.data(), environ);
        ::posix_spawn_file_actions_destroy(&actions);
        ::close(ends[1]);
        output_ = ends[0];
        REQUIRE(error == 0);
    }
    child(const child&) = delete;
    child& operator=(const child&) = delete;
    ~child() {
        ::kill(id_, SIGKILL);
        ::waitpid(id_, nullptr, 0);
        ::close(output_);
    }

    /// Empty once it has ended.
    [[nodiscard]] std::string read_line() const {
        std::string line;
        for (char next = 0; ::read(output_, &next, 1) == 1 && next != '\n';) { line += next; }
        return line;
    }
    [[nodiscard]] std::size_t resident_bytes() const {
        std::size_t pages = 0;
        std::ifstream{folder() / "statm"} >> pages >> pages;
        return pages * static_cast<std::size_t>(::getpagesize());
    }
    [[nodiscard]] std::size_t descriptors() const {
        return static_cast<std::size_t>(std::ranges::distance(std::filesystem::directory_iterator{folder() / "fd"}));
    }

private:
    [[nodiscard]] std::filesystem::path folder() const { return "/proc/" + std::to_string(id_); }

    pid_t id_ = 0;
    int output_ = -1;
};

}  // namespace rpcrdma::test
