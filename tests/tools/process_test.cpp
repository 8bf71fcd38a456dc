/// How a program ends when its body misbehaves. Each body runs in a child process.

#include "tests/support/catch.hpp"
#include "tools/common/process.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

namespace tools {
namespace {

/// What the program wrote to standard error, and then how it ended.
std::string ending_of(const std::function<int()>& body) {
    std::array<int, 2> ends{};
    REQUIRE(::pipe(ends.data()) == 0);
    const pid_t child = ::fork();
    if (child == 0) {
        ::dup2(ends[1], STDERR_FILENO);
        std::_Exit(run_program("program", 3, body));
    }
    ::close(ends[1]);
    std::string said;
    for (char next = 0; ::read(ends[0], &next, 1) == 1;) { said += next; }
    ::close(ends[0]);
    int status = 0;
    ::waitpid(child, &status, 0);
    return said + (WIFEXITED(status) ? "status " + std::to_string(WEXITSTATUS(status)) : "a signal");
}

TEST_CASE("a server whose work is stuck still ends after SIGTERM", "[process]") {
    CHECK(ending_of([] {
              prepare_to_serve(std::chrono::milliseconds{20});
              std::raise(SIGTERM);
              wait_for_ending();
              std::this_thread::sleep_for(std::chrono::minutes{1});
              return 9;
          }) == "program: exits without waiting for work that is stuck; to wait longer, raise --shutdown-timeout\n"
                "status 0");
}

TEST_CASE("a failure at the start is an exit status and a line with the cure", "[process]") {
    CHECK(ending_of([]() -> int { throw std::bad_alloc{}; }) ==
          "program: memory ran out; free some, or raise `ulimit -v`\nstatus 3");
    CHECK(ending_of([]() -> int { throw std::system_error{EMFILE, std::system_category()}; }) ==
          "program: Too many open files; raise `ulimit -n`\nstatus 3");
    CHECK(ending_of([]() -> int { throw std::runtime_error{"raise max_pool_bytes"}; }) ==
          "program: raise --max-pool-bytes\nstatus 3");
}

TEST_CASE("a lack of memory that nothing catches is no abort", "[process]") {
    CHECK(ending_of([]() -> int {
              try {
                  throw std::bad_alloc{};
              } catch (...) { std::terminate(); }
          }) == "program: memory ran out; free some, or raise `ulimit -v`\nstatus 3");
}

}  // namespace
}  // namespace tools
