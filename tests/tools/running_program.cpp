#include "tests/tools/running_program.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <thread>

namespace rpcrdma::test {
namespace {

namespace fs = std::filesystem;

std::string contents_of(const fs::path& file) {
    std::string text;
    std::getline(std::ifstream{file}, text, '\0');
    return text;
}

std::string contents_of(int descriptor) { return contents_of("/proc/self/fd/" + std::to_string(descriptor)); }

bool is_asleep(const fs::directory_entry& thread) { return !has(contents_of(thread.path() / "stat"), ") R "); }

}  // namespace

bool eventually(const std::function<bool()>& holds) {
    const auto limit = std::chrono::steady_clock::now() + std::chrono::minutes{1};
    while (!holds()) {
        if (std::chrono::steady_clock::now() > limit) { return false; }
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
    return true;
}

running_program::running_program(command line, ulimit limit)
    : output_{::memfd_create("output", MFD_CLOEXEC)}, errors_{::memfd_create("errors", MFD_CLOEXEC)} {
    const char* const chosen = std::getenv("RPCRDMA_PROGRAMS");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
    line.front() = fs::path{chosen != nullptr ? chosen : RPCRDMA_PROGRAMS} / line.front();
    std::vector<char*> arguments(line.size() + 1);
    std::ranges::transform(line, arguments.begin(), [](std::string& each) { return each.data(); });

    // Appending keeps the writes of several threads from overlapping.
    ::fcntl(output_, F_SETFL, O_APPEND);
    ::fcntl(errors_, F_SETFL, O_APPEND);
    id_ = ::fork();
    if (id_ < 0) { throw std::system_error{errno, std::system_category(), "fork"}; }
    if (id_ > 0) { return; }
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::dup2(output_, STDOUT_FILENO);
    ::dup2(errors_, STDERR_FILENO);
    ::closefrom(STDERR_FILENO + 1);
    const rlimit both{limit.value, limit.value};
    if (::setrlimit(limit.resource, &both) == 0) { ::execv(arguments.front(), arguments.data()); }
    ::_exit(126);
}

running_program::~running_program() {
    if (!status()) {
        signal(SIGKILL);
        ::waitpid(id_, nullptr, 0);
    }
    ::close(output_);
    ::close(errors_);
}

std::optional<int> running_program::status() {
    int raw = 0;
    if (!status_ && ::waitpid(id_, &raw, WNOHANG) == id_) {
        status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
    }
    return status_;
}

int running_program::wait() {
    static_cast<void>(eventually([this] { return status().has_value(); }));
    return status_.value_or(-1);
}

void running_program::signal(int number) const {
    if (!status_) { ::kill(id_, number); }
}

std::string running_program::output() const { return contents_of(output_); }

std::string running_program::errors() const { return contents_of(errors_); }

bool running_program::starts_listening() {
    if (!eventually([this] { return output().ends_with('\n') || status(); })) {
        throw std::runtime_error{"the server neither listens nor ends"};
    }
    return output().starts_with("listening on ");
}

address running_program::listener(transport scheme) const {
    return loopback_after(scheme, std::string{to_string(scheme)} + "://127.0.0.1:");
}

address running_program::mount_listener() const { return loopback_after(transport::tcp, "MOUNT on port "); }

address running_program::loopback_after(transport scheme, std::string_view label) const {
    const std::string said = output();
    if (!has(said, label)) { throw std::runtime_error{"the server does not listen there: " + said + errors()}; }
    return {scheme, "127.0.0.1", static_cast<std::uint16_t>(std::stoi(said.substr(said.find(label) + label.size())))};
}

std::size_t running_program::descriptors() const {
    return static_cast<std::size_t>(std::ranges::distance(fs::directory_iterator{proc() / "fd"}));
}

bool running_program::comes_to_rest() const {
    constexpr int samples = 5;
    int in_a_row = 0;
    return eventually([&] {
        in_a_row = std::ranges::all_of(fs::directory_iterator{proc() / "task"}, is_asleep) ? in_a_row + 1 : 0;
        return in_a_row == samples;
    });
}

scratch_export::scratch_export() : path_{fs::canonical(fs::temp_directory_path()) / "rpcrdma-test-XXXXXX"} {
    if (::mkdtemp(path_.data()) == nullptr) { throw std::system_error{errno, std::system_category(), path_}; }
    std::ofstream{path_ + "/file"} << "contents";
    fs::permissions(path_, fs::perms::all);
    fs::permissions(path_ + "/file", fs::perms::all);
}

scratch_export::~scratch_export() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
}

command scratch_export::nfsd() const {
    return {"rpcrdma-nfsd",
            path_,
            "--listen=iwarp://127.0.0.1:0",
            "--listen=tcp://127.0.0.1:0",
            "--mount-port=0",
            "--no-rpcbind",
            "--allow=127.0.0.1"};
}

command gateway_to(const address& server) {
    return {"rpcrdma-gateway", "--to=" + to_string(server), "--listen=iwarp://127.0.0.1:0",
            "--listen=tcp://127.0.0.1:0", "--allow=127.0.0.1"};
}

}  // namespace rpcrdma::test
