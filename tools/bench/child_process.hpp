#pragma once

#include "workload.hpp"

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

namespace bench {

/// Keeps this process, and those that it starts from now on, to the first or the second of the cores that it had.
void pin_to_core(int which);
/// In a server: ends the process, and whatever it has become, when its input closes. That also works through ssh.
void live_until_input_ends();

/// Where a child runs: on all the cores that this process was given, or on the one that it has pinned itself to.
enum class cores : std::uint8_t { given, pinned };

/// A program whose input stays open for as long as this lives. It is then waited for.
class child_process {
public:
    explicit child_process(std::vector<std::string> command, cores where = cores::given);
    child_process(const child_process&) = delete;
    child_process& operator=(const child_process&) = delete;
    ~child_process();

    /// Whether it has written something, or ended, by then.
    [[nodiscard]] bool speaks_within(std::chrono::milliseconds wait) const;
    /// It is empty once the program has ended.
    [[nodiscard]] std::string read_line() const;
    /// Waits until a server has announced itself.
    [[nodiscard]] target read_target() const;

private:
    int id_ = 0;
    int socket_ = -1;
};

}  // namespace bench
