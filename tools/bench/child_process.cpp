#include "child_process.hpp"

#include "plain_socket.hpp"

#include <poll.h>
#include <sched.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <sstream>

namespace bench {
namespace {

const cpu_set_t& given_cores() {
    static const cpu_set_t cores = [] {
        cpu_set_t found{};
        ::sched_getaffinity(0, sizeof found, &found);
        return found;
    }();
    return cores;
}

}  // namespace

void pin_to_core(int which) {
    cpu_set_t one{};
    for (int core = 0; core < CPU_SETSIZE && which >= 0; ++core) {
        if (CPU_ISSET(core, &given_cores()) == 0) { continue; }
        CPU_ZERO(&one);
        CPU_SET(core, &one);
        --which;
    }
    check(::sched_setaffinity(0, sizeof one, &one) == 0, "sched_setaffinity");
}

void live_until_input_ends() {
    const pid_t server = ::fork();
    check(server >= 0, "fork");
    if (server == 0) { return; }
    ::close(STDOUT_FILENO);
    for (char ignored = 0; ::read(STDIN_FILENO, &ignored, 1) > 0;) {}
    ::kill(server, SIGKILL);
    ::waitpid(server, nullptr, 0);
    ::_exit(0);
}

void announce(std::uint16_t port) {
    std::printf("%u %d\n", unsigned{port}, ::getpid());
    std::fflush(stdout);
}

child_process::child_process(std::vector<std::string> command, cores where) {
    std::vector<char*> arguments(command.size() + 1);
    std::ranges::transform(command, arguments.begin(), [](std::string& each) { return each.data(); });
    std::array<int, 2> ends{};
    check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0, "socketpair");
    const cpu_set_t& given = given_cores();
    id_ = ::fork();
    check(id_ >= 0, "fork");
    if (id_ == 0) {
        if (where == cores::given) { ::sched_setaffinity(0, sizeof given, &given); }
        ::dup2(ends[1], STDIN_FILENO);
        ::dup2(ends[1], STDOUT_FILENO);
        ::execvp(arguments[0], arguments.data());
        ::_exit(1);
    }
    ::close(ends[1]);
    socket_ = ends[0];
}

child_process::~child_process() {
    ::close(socket_);
    ::waitpid(id_, nullptr, 0);
}

bool child_process::speaks_within(std::chrono::milliseconds wait) const {
    pollfd output{socket_, POLLIN, 0};
    return ::poll(&output, 1, static_cast<int>(wait.count())) > 0;
}

std::string child_process::read_line() const {
    std::string line;
    for (char next = 0; ::read(socket_, &next, 1) == 1 && next != '\n';) { line += next; }
    return line;
}

target child_process::read_target() const {
    target announced;
    std::istringstream{read_line()} >> announced.port >> announced.process;
    if (announced.port == 0) { throw std::runtime_error{"the server did not start"}; }
    return announced;
}

}  // namespace bench
