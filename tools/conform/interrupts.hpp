#pragma once

#include <csignal>

namespace conform {

inline volatile std::sig_atomic_t interrupted = 0;

/// From now on a signal that would end the process only sets `interrupted`, so that the run can clean up and report.
inline void defer_interrupts() noexcept {
    for (const int each : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
        std::signal(each, [](int) { interrupted = 1; });
    }
}

}  // namespace conform
