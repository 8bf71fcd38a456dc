#pragma once

#include "workload.hpp"

#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

namespace bench {

/// Keeps this process, and those that it starts from now on, to the first or the second of the cores that it had.
void pin_to_core(int which);
/// In a server: ends the process, and whatever it has become, when its input closes. That also works through ssh.
void live_until_input_ends();

/// A server that lives for as long as this does.
class server_process {
public:
    explicit server_process(std::vector<std::string> command);
    server_process(const server_process&) = delete;
    server_process& operator=(const server_process&) = delete;
    ~server_process();

    /// Waits until it has announced itself.
    [[nodiscard]] target read_target() const;

private:
    int id_ = 0;
    int socket_ = -1;
};

}  // namespace bench
