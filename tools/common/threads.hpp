#pragma once

#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>

namespace tools {

/// Throws a std::runtime_error that names the limits, for the system says no more than EAGAIN.
template <class Work>
[[nodiscard]] std::jthread start_thread(Work&& work) {
    try {
        return std::jthread{std::forward<Work>(work)};
    } catch (const std::system_error&) {
        throw std::runtime_error{
            "cannot start a thread, for lack of memory or of processes; raise `ulimit -v` or `ulimit -u`, or ask for "
            "fewer threads"};
    }
}

}  // namespace tools
