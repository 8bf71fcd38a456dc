#pragma once
/// What a serving process does first.

#include <pthread.h>
#include <sys/resource.h>

#include <csignal>
#include <initializer_list>

namespace tools {

/// Takes as many descriptors and as much locked memory as it may.
inline void raise_limits() noexcept {
    for (const auto resource : {RLIMIT_NOFILE, RLIMIT_MEMLOCK}) {
        if (rlimit limit{}; ::getrlimit(resource, &limit) == 0) {
            limit.rlim_cur = limit.rlim_max;
            ::setrlimit(resource, &limit);
        }
    }
}

/// The same, and it blocks the signals that end a server and returns them for sigwait(). Before any thread starts,
/// so that all inherit it.
inline sigset_t prepare_to_serve() noexcept {
    raise_limits();
    std::signal(SIGPIPE, SIG_IGN);
    sigset_t endings{};
    ::sigemptyset(&endings);
    for (const int each : {SIGINT, SIGTERM}) {
        ::sigaddset(&endings, each);
        std::signal(each, SIG_DFL);  // A shell starts its background jobs with SIGINT ignored.
    }
    ::pthread_sigmask(SIG_BLOCK, &endings, nullptr);
    return endings;
}

}  // namespace tools
