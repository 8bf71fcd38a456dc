#pragma once

#include <rpcrdma/options.hpp>

#include <cstdio>
#include <memory>
#include <mutex>

namespace tools {

/// Prints warnings and errors after the program's name: at most 20 a second, so that no peer can fill a disk with them.
inline rpcrdma::log_sink trouble_log(const char* program) {
    struct ration {
        std::mutex mutex;
        std::chrono::steady_clock::time_point renewed;
        int left = 0;
    };
    return [program, shared = std::make_shared<ration>()](rpcrdma::log_level level, std::string_view line) {
        constexpr int lines_per_second = 20;
        if (level < rpcrdma::log_level::warning) { return; }
        const std::lock_guard lock{shared->mutex};
        if (const auto now = std::chrono::steady_clock::now(); now - shared->renewed >= std::chrono::seconds{1}) {
            shared->renewed = now;
            shared->left = lines_per_second;
        }
        if (shared->left == 0) { return; }
        std::fprintf(stderr, "%s: %.*s%s\n", program, static_cast<int>(line.size()), line.data(),
                     --shared->left == 0 ? " (further lines of this second are left out)" : "");
    };
}

}  // namespace tools
