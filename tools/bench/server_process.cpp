#include "server_process.hpp"

#include "plain_socket.hpp"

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

server_process::server_process(std::vector<std::string> command) {
    std::vector<char*> arguments(command.size() + 1);
    std::ranges::transform(command, arguments.begin(), [](std::string& each) { return each.data(); });
    std::array<int, 2> ends{};
    check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0, "socketpair");
    const cpu_set_t& cores = given_cores();
    id_ = ::fork();
    check(id_ >= 0, "fork");
    if (id_ == 0) {
        ::sched_setaffinity(0, sizeof cores, &cores);
        ::dup2(ends[1], STDIN_FILENO);
        ::dup2(ends[1], STDOUT_FILENO);
        ::execvp(arguments[0], arguments.data());
        ::_exit(1);
    }
    ::close(ends[1]);
    socket_ = ends[0];
}

server_process::~server_process() {
    ::close(socket_);
    ::waitpid(id_, nullptr, 0);
}

target server_process::read_target() const {
    std::string line;
    for (char next = 0; ::read(socket_, &next, 1) == 1 && next != '\n';) { line += next; }
    target announced;
    std::istringstream{line} >> announced.port >> announced.process;
    if (announced.port == 0) { throw std::runtime_error{"the server did not start"}; }
    return announced;
}

}  // namespace bench
