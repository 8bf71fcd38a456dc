#include "tools/common/trouble_log.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>
#include <mutex>

namespace tools {
namespace {

using namespace std::string_view_literals;

constexpr int lines_per_second = 20;

/// The options that have a flag of the same name.
constexpr std::array flagged_options{"max_connections"sv,   "max_fetched_bytes"sv, "max_held_bytes"sv,
                                     "max_message_bytes"sv, "max_pinned_bytes"sv,  "max_pool_bytes"sv,
                                     "stall_timeout"sv};

rpcrdma::log_sink rationed_log(const char* program, rpcrdma::log_level least) {
    struct ration {
        std::mutex mutex;
        std::chrono::steady_clock::time_point renewed;
        int left = 0;
    };
    return [program, least, shared = std::make_shared<ration>()](rpcrdma::log_level level, std::string_view line) {
        if (level < least) { return; }
        const std::lock_guard lock{shared->mutex};
        if (const auto now = std::chrono::steady_clock::now(); now - shared->renewed >= std::chrono::seconds{1}) {
            shared->renewed = now;
            shared->left = lines_per_second;
        }
        if (shared->left == 0) { return; }
        --shared->left;
        const std::string_view ending = shared->left == 0 ? " (further lines of this second are left out)" : "";
        try {
            complain(program, with_flags(line), ending);
        } catch (const std::bad_alloc&) { complain(program, line, ending); }
    };
}

}  // namespace

void complain(std::string_view program, std::string_view line, std::string_view ending) noexcept {
    std::array<char, PIPE_BUF> text{};  // A pipe that polls as writable takes this much without blocking.
    std::size_t size = 0;
    for (const std::string_view part : {program, ": "sv, line, ending}) {
        size += part.copy(text.data() + size, text.size() - 1 - size);
    }
    text[size++] = '\n';
    if (pollfd output{STDERR_FILENO, POLLOUT, 0}; ::poll(&output, 1, 0) == 0) { return; }
    [[maybe_unused]] const auto written = ::write(STDERR_FILENO, text.data(), size);
}

std::string with_flags(std::string_view message) {
    std::string text{message};
    for (const std::string_view option : flagged_options) {
        for (std::size_t at = text.find(option); at != std::string::npos; at = text.find(option, at)) {
            std::ranges::replace_copy(option, text.data() + at, '_', '-');
            text.insert(at, 2, '-');
        }
    }
    return text;
}

rpcrdma::log_sink trouble_log(const char* program) { return rationed_log(program, rpcrdma::log_level::warning); }

rpcrdma::log_sink notice_log(const char* program) { return rationed_log(program, rpcrdma::log_level::info); }

}  // namespace tools
