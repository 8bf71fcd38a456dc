#pragma once

#include "workload.hpp"

#include <ctime>

namespace bench {

/// The CPU time of all a server's threads. It stays at 0 for a server on another machine.
class server_clock {
public:
    explicit server_clock(const target& server)
        : is_known_{server.process != 0 && ::clock_getcpuclockid(server.process, &id_) == 0} {}

    [[nodiscard]] double seconds() const noexcept {
        timespec used{};
        if (is_known_) { ::clock_gettime(id_, &used); }
        return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
    }

private:
    clockid_t id_{};
    bool is_known_;
};

}  // namespace bench
