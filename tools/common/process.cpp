#include "tools/common/process.hpp"

#include "tools/common/trouble_log.hpp"

#include <boost/system/system_error.hpp>

#include <fcntl.h>
#include <malloc.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <system_error>

namespace tools {
namespace {

// Signal handlers and the terminate handler take no arguments.
const char* program_name = nullptr;
/// Before main() it is that of the dynamic loader, since the program has not begun.
int failure_status = 127;
std::terminate_handler default_terminate = nullptr;
itimerval time_to_end{};
std::atomic_flag is_ending;
sem_t asked_to_end;

constexpr std::string_view no_memory = "memory ran out; free some, or raise `ulimit -v`";

/// The system's own message for this names no limit.
std::string_view cure_for(std::error_code error) noexcept {
    if (error == std::errc::too_many_files_open) { return "; raise `ulimit -n`"; }
    return error == std::errc::not_enough_memory ? "; free some, or raise `ulimit -v`" : "";
}

void report(const std::exception& failure, std::error_code code = {}) noexcept {
    try {
        complain(program_name, with_flags(failure.what()), cure_for(code));
    } catch (const std::bad_alloc&) { complain(program_name, failure.what(), cure_for(code)); }
}

bool is_out_of_memory() noexcept {
    try {
        if (const auto cause = std::current_exception()) { std::rethrow_exception(cause); }
    } catch (const std::bad_alloc&) {
        return true;  // Something threw it where nothing may be thrown.
    } catch (...) { return false; }
    return errno == ENOMEM;  // There was no memory even for the exception.
}

/// The terminate handler. Any cause but a lack of memory is a bug, and is worth a core dump.
[[noreturn]] void exit_if_out_of_memory() {
    if (is_out_of_memory()) {
        complain(program_name != nullptr ? program_name : program_invocation_short_name, no_memory);
        std::_Exit(failure_status);
    }
    default_terminate();
    std::abort();
}

/// Runs before the constructors of static objects, some of which allocate.
[[gnu::constructor(101)]] void set_terminate_handler() {
    default_terminate = std::set_terminate(exit_if_out_of_memory);
}

/// Reopens closed streams, or else the first socket would take the number of one, and get what is printed.
void open_standard_streams() noexcept {
    for (const int each : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (::fcntl(each, F_GETFD) < 0) { ::open("/dev/null", O_RDONLY); }
    }
}

/// The deadline is a timer of the kernel's, because that needs neither a thread nor memory.
void on_ending(int /*signal*/) {
    if (!is_ending.test_and_set()) {
        ::setitimer(ITIMER_REAL, &time_to_end, nullptr);
        ::sem_post(&asked_to_end);
    }
}

void on_deadline(int /*signal*/) {
    if (!is_ending.test()) { return; }
    complain(program_name, "exits without waiting for work that is stuck; to wait longer, raise --shutdown-timeout");
    std::_Exit(0);
}

void handle(int signal, void (*handler)(int)) noexcept {
    struct sigaction action{};
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART;
    ::sigaction(signal, &action, nullptr);
    sigset_t only{};
    ::sigemptyset(&only);
    ::sigaddset(&only, signal);
    ::pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
}

}  // namespace

std::string_view version() noexcept { return RPCRDMA_PROJECT_VERSION; }

int run_program(const char* name, int on_failure, const std::function<int()>& body) noexcept {
    program_name = name;
    failure_status = on_failure;
    open_standard_streams();
    // Without this, libibverbs frees nothing that was on a card which has been removed or reset.
    ::setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", /*replace=*/0);
    try {
        return body();
    } catch (const std::bad_alloc&) {
        complain(name, no_memory);  // report() would need memory.
    } catch (const std::system_error& failure) {
        report(failure, failure.code());
    } catch (const boost::system::system_error& failure) {
        report(std::runtime_error{failure.code().message()}, failure.code());  // Its what() holds Asio's source line.
    } catch (const std::exception& failure) { report(failure); }
    return on_failure;
}

void raise_limits() noexcept {
    for (const auto resource : {RLIMIT_NOFILE, RLIMIT_MEMLOCK}) {
        if (rlimit limit{}; ::getrlimit(resource, &limit) == 0) {
            limit.rlim_cur = limit.rlim_max;
            ::setrlimit(resource, &limit);
        }
    }
}

void prepare_to_serve(std::chrono::milliseconds shutdown_timeout) noexcept {
    raise_limits();
    // The last tenth is left for the kernel to take the process down.
    const std::chrono::microseconds wait = std::chrono::microseconds{shutdown_timeout} * 9 / 10;
    const auto seconds = std::chrono::floor<std::chrono::seconds>(wait);
    time_to_end.it_value = {seconds.count(), (wait - seconds).count()};
    ::sem_init(&asked_to_end, 0, 0);
    handle(SIGHUP, SIG_IGN);
    handle(SIGPIPE, SIG_IGN);
    handle(SIGALRM, on_deadline);
    handle(SIGINT, on_ending);
    handle(SIGTERM, on_ending);
}

void wait_for_ending() noexcept {
    // glibc keeps what has been freed in the middle of its heaps, such as the records of a burst of calls.
    constexpr time_t trim_interval_s = 2;
    for (timespec next{};; ::malloc_trim(0)) {
        ::clock_gettime(CLOCK_MONOTONIC, &next);
        next.tv_sec += trim_interval_s;
        if (::sem_clockwait(&asked_to_end, CLOCK_MONOTONIC, &next) == 0) { return; }
    }
}

void announce(std::string_view text) noexcept {
    std::fwrite(text.data(), 1, text.size(), stdout);
    std::fflush(stdout);
}

}  // namespace tools
