/// The same programs on libtirpc's own TCP handles and on ours. Each test runs on both, and so must hold of libtirpc,
/// unless its name says that it is ours.

#include "tests/support/catch.hpp"

#include <rpcrdma/clnt.h>
#include <rpcrdma/svc.h>

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>

namespace rpcrdma::test {
namespace {

constexpr rpcprog_t program = 0x20049003;
constexpr timeval minute{60, 0};
constexpr u_int failed = 0xdeadbeef;

enum procedure : std::uint8_t {
    count_calls = 1,
    count_on_handle,
    socket_type,
    callers_host,
    say_nothing,
    hang_up,
    end_loop,
    end_process,
    fork_a_helper,
    block,
    reply_badly,
    reply_at_length,
    count_descriptors,
    count_once,
    count_in_statistics
};

xdrproc_t routine(auto* function) { return reinterpret_cast<xdrproc_t>(reinterpret_cast<void (*)()>(function)); }

/// What the server's process has.
SVCXPRT* listener = nullptr;
std::array<int, 2> entered{};
std::array<int, 2> released{};

bool_t xdr_never(XDR* /*stream*/, void* /*value*/) { return FALSE; }
bool_t xdr_much(XDR* stream, void* /*value*/) {
    std::string data(2 << 20, 'x');
    return ::xdr_opaque(stream, data.data(), static_cast<u_int>(data.size()));
}

bool succeeds(pid_t child) {
    int status = -1;
    return ::waitpid(child, &status, 0) == child && status == 0;
}

bool in_child(const std::function<bool()>& work) {
    const pid_t child = ::fork();
    if (child == 0) { ::_exit(work() ? 0 : 1); }
    return succeeds(child);
}

u_int calls_in_statistics(SVCXPRT* handle) {
    char* text = nullptr;
    if (rpcrdma_svc_statistics(handle, RPCRDMA_JSON, &text) != 0) { return failed; }
    const std::unique_ptr<char, decltype(&std::free)> owner{text, std::free};
    const std::string key = R"("calls":)";
    return static_cast<u_int>(std::stoul(std::strstr(text, key.c_str()) + key.size()));
}

void dispatch(svc_req* call, SVCXPRT* handle) {
    static u_int calls = 0;
    static u_int last_refusal = 0;
    static std::map<std::pair<SVCXPRT*, int>, u_int> by_handle;
    u_int result = ++calls;
    socklen_t size = sizeof result;
    char byte = 0;
    switch (call->rq_proc) {
    case count_on_handle: result = ++by_handle[{handle, handle->xp_fd}]; break;
    case socket_type: ::getsockopt(handle->xp_fd, SOL_SOCKET, SO_TYPE, &result, &size); break;
    case callers_host: result = ntohl(static_cast<sockaddr_in*>(svc_getrpccaller(handle)->buf)->sin_addr.s_addr); break;
    case say_nothing: return;
    case hang_up: svc_destroy(handle); return;
    case end_loop: ::svc_exit(); break;
    case fork_a_helper:
        result = in_child([handle] {
            svc_destroy(listener);
            svc_destroy(handle);
            return true;
        })
                     ? 1
                     : 0;
        break;
    case block: result = ::write(entered[1], "", 1) == 1 && ::read(released[0], &byte, 1) == 1 ? 1 : 0; break;
    case reply_badly:
        if (::svc_sendreply(handle, routine(xdr_never), nullptr) == FALSE) { ::svcerr_systemerr(handle); }
        return;
    case reply_at_length:
        if (::svc_sendreply(handle, routine(xdr_much), nullptr) != FALSE) { return; }
        last_refusal = std::strstr(rpcrdma_last_error(), "fits neither inline nor") != nullptr ? 1 : 2;
        return;
    case NULLPROC: result = last_refusal; break;
    case count_descriptors:
        result = static_cast<u_int>(std::ranges::distance(std::filesystem::directory_iterator{"/proc/self/fd"}));
        break;
    case count_in_statistics: result = calls_in_statistics(handle); break;
    default: break;
    }
    ::svc_sendreply(handle, routine(xdr_u_int), &result);
    if (call->rq_proc == end_process) { ::_exit(0); }
}

sockaddr_in loopback(std::uint16_t port) {
    return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
}

using client = std::unique_ptr<CLIENT, void (*)(CLIENT*)>;

clnt_stat try_call(const client& caller, rpcproc_t number, u_int& result, timeval timeout = minute) {
    return clnt_call(caller.get(), number, routine(xdr_void), nullptr, routine(xdr_u_int),
                     reinterpret_cast<caddr_t>(&result), timeout);
}

u_int call(const client& caller, rpcproc_t number) {
    u_int result = 0;
    return try_call(caller, number, result) == RPC_SUCCESS ? result : failed;
}

/// A server in a process of its own, on a socket that the test has made.
class server {
public:
    /// `scheme` is empty for libtirpc's own. `before_loop` runs in the server.
    explicit server(std::string scheme, const std::function<void()>& before_loop = [] {}) : scheme_{std::move(scheme)} {
        const int socket = ::socket(AF_INET, SOCK_STREAM, 0);
        socklen_t size = sizeof local_;
        auto* const name = reinterpret_cast<sockaddr*>(&local_);
        REQUIRE(
            (::bind(socket, name, size) == 0 && ::listen(socket, 64) == 0 && ::getsockname(socket, name, &size) == 0));
        REQUIRE((::pipe(entered.data()) == 0 && ::pipe(released.data()) == 0));
        ::prctl(PR_SET_CHILD_SUBREAPER, 1);
        id = ::fork();
        ::setpgid(id, id);
        if (id == 0) { serve(socket, before_loop); }
        ::close(socket);
    }
    server(const server&) = delete;
    server& operator=(const server&) = delete;
    ~server() {
        ::kill(-id, SIGKILL);
        while (::waitpid(-id, nullptr, 0) > 0) {}
        for (const int each : {entered[0], entered[1], released[0], released[1]}) { ::close(each); }
    }

    [[nodiscard]] client connect() const {
        sockaddr_in remote = local_;
        int socket = RPC_ANYSOCK;
        const std::string url = scheme_ + "://127.0.0.1:" + std::to_string(ntohs(local_.sin_port));
        client made{scheme_.empty() ? ::clnttcp_create(&remote, program, 1, &socket, 0, 0)
                                    : rpcrdma_clnt_create(url.c_str(), program, 1, nullptr),
                    [](CLIENT* handle) { clnt_destroy(handle); }};
        INFO(rpcrdma_last_error());
        REQUIRE(made != nullptr);
        return made;
    }

    pid_t id = 0;

private:
    [[noreturn]] void serve(int socket, const std::function<void()>& before_loop) const {
        ::alarm(120);
        rpcrdma_options* options = nullptr;
        if (rpcrdma_options_new(&options) != 0 || rpcrdma_bind_cached(options, program, 1, count_once) != 0) {
            ::_exit(1);
        }
        listener =
            scheme_.empty() ? ::svc_vc_create(socket, 0, 0) : rpcrdma_svc_create_on(socket, scheme_.c_str(), options);
        if (listener == nullptr || ::svc_reg(listener, program, 1, dispatch, nullptr) == FALSE) { ::_exit(1); }
        before_loop();
        ::svc_run();
        svc_destroy(listener);
        ::_exit(0);
    }

    std::string scheme_;
    sockaddr_in local_ = loopback(0);
};

std::string each_kind() {
    const char* const scheme = GENERATE("", "iwarp", "tcp");
    UNSCOPED_INFO("on '" << scheme << "'");
    return scheme;
}

TEST_CASE("each connection has a handle with a stream socket and its caller's address", "[tirpc]") {
    const server running{each_kind(), [] {
                             int type = 0;
                             socklen_t size = sizeof type;
                             ::getsockopt(listener->xp_fd, SOL_SOCKET, SO_TYPE, &type, &size);
                             if (type != SOCK_STREAM) { ::_exit(1); }
                         }};
    const std::array both{running.connect(), running.connect()};
    for (const u_int count : {1U, 2U, 3U}) {
        for (const client& each : both) { CHECK(call(each, count_on_handle) == count); }
    }
    CHECK(call(both[0], socket_type) == SOCK_STREAM);
    CHECK(call(both[1], callers_host) == INADDR_LOOPBACK);
}

TEST_CASE("a connection that has closed leaves no descriptor", "[tirpc]") {
    const server running{each_kind()};
    const client stays = running.connect();
    const u_int before = call(stays, count_descriptors);
    for (int count = 0; count < 20; ++count) { REQUIRE(call(running.connect(), count_calls) != failed); }
    u_int after = call(stays, count_descriptors);
    for (int tries = 0; after != before && tries < 6000; ++tries) {
        std::this_thread::sleep_for(std::chrono::milliseconds{10});
        after = call(stays, count_descriptors);
    }
    CHECK(after == before);
}

TEST_CASE("a dispatcher can reply and then end the loop or the process", "[tirpc]") {
    const procedure ending = GENERATE(end_loop, end_process);
    const server running{each_kind()};
    CHECK(call(running.connect(), ending) == 1);
    CHECK(succeeds(running.id));
}

// libtirpc goes on using a handle of its own that a dispatcher has destroyed, and crashes.
TEST_CASE("on ours a dispatcher can close one connection", "[tirpc]") {
    const server running{GENERATE("iwarp", "tcp")};
    const client other = running.connect();
    u_int result = 0;
    CHECK(try_call(running.connect(), hang_up, result) == RPC_CANTRECV);
    CHECK(call(other, count_calls) == 2);
}

TEST_CASE("a call that has timed out does not cost the next one", "[tirpc]") {
    const server running{each_kind()};
    const client caller = running.connect();
    CHECK(call(caller, count_calls) == 1);
    u_int result = 0;
    REQUIRE(::kill(running.id, SIGSTOP) == 0);
    REQUIRE(::waitpid(running.id, nullptr, WUNTRACED) == running.id);
    CHECK(try_call(caller, count_calls, result, {0, 50'000}) == RPC_TIMEDOUT);
    REQUIRE(::kill(running.id, SIGCONT) == 0);
    CHECK(try_call(caller, count_calls, result) == RPC_SUCCESS);
}

TEST_CASE("a timeout of zero expects no reply whatever CLSET_TIMEOUT has said", "[tirpc]") {
    const server running{each_kind()};
    const client caller = running.connect();
    timeval fixed = minute;
    if (GENERATE(false, true)) { REQUIRE(clnt_control(caller.get(), CLSET_TIMEOUT, reinterpret_cast<char*>(&fixed))); }
    CHECK(clnt_call(caller.get(), say_nothing, routine(xdr_void), nullptr, nullptr, nullptr, timeval{}) == RPC_SUCCESS);
    u_int result = 0;
    CHECK(try_call(caller, say_nothing, result, {}) == RPC_TIMEDOUT);
    CHECK(call(caller, count_calls) == 3);
    for (const u_int request : {CLSET_FD_NCLOSE, CLSET_FD_CLOSE}) {
        CHECK(clnt_control(caller.get(), request, nullptr));
        CHECK(clnt_control(caller.get(), request, reinterpret_cast<char*>(&fixed)));
    }
}

TEST_CASE("a forked child may destroy or use a client", "[tirpc]") {
    const server running{each_kind()};
    client caller = running.connect();
    REQUIRE(call(caller, count_on_handle) == 1);
    REQUIRE(in_child([&] {
        caller.reset();
        return true;
    }));
    CHECK(call(caller, count_on_handle) == 2);
    CHECK(in_child([&] { return call(caller, count_calls) == 3; }));
    CHECK(call(caller, count_calls) == 4);
}

/// In the server: serves until a call has come to `block`.
void serve_until_entered() {
    for (pollfd blocked{entered[0], POLLIN, 0}; ::poll(&blocked, 1, 0) == 0;) {
        std::vector<pollfd> all{svc_pollfd, svc_pollfd + svc_max_pollfd};
        ::svc_getreq_poll(all.data(), ::poll(all.data(), all.size(), -1));
    }
}

TEST_CASE("either side of a fork may destroy the server while the other serves", "[tirpc]") {
    const bool has_served = GENERATE(false, true);
    const bool child_serves = GENERATE(false, true);
    const server running{each_kind(), [=] {
                             if (has_served) { serve_until_entered(); }
                             const pid_t child = ::fork();
                             if ((child == 0) != child_serves) {
                                 svc_destroy(listener);
                                 ::_exit(0);
                             }
                             if (child != 0 && !succeeds(child)) { ::_exit(1); }
                         }};
    const client caller = running.connect();
    REQUIRE(::write(released[1], "", 1) == 1);
    CHECK(call(caller, block) == 1);
    if (child_serves) { REQUIRE(succeeds(running.id)); }
    CHECK(call(caller, count_on_handle) == 1);
    CHECK(call(caller, fork_a_helper) == 1);
    CHECK(call(caller, count_on_handle) == 2);
    CHECK(call(running.connect(), count_on_handle) == 1);
}

TEST_CASE("on ours the calls of clients that have left do not pile up behind a dispatcher", "[tirpc]") {
    const server running{"iwarp"};
    const client first = running.connect();
    std::jthread waiter{[&] { call(first, block); }};
    char byte = 0;
    REQUIRE(::read(entered[0], &byte, 1) == 1);
    for (int count = 0; count < 5; ++count) {
        u_int result = 0;
        CHECK(try_call(running.connect(), count_calls, result, {0, 20'000}) == RPC_TIMEDOUT);
    }
    // The server has seen the others leave once it has shaken hands with this one.
    const client last = running.connect();
    REQUIRE(::write(released[1], "", 1) == 1);
    CHECK(call(last, count_calls) == 2);
}

TEST_CASE("a dispatcher that blocks turns no client away", "[tirpc]") {
    const server running{each_kind()};
    const client first = running.connect();
    u_int blocked = 0;
    std::jthread waiter{[&] { blocked = call(first, block); }};
    char byte = 0;
    REQUIRE(::read(entered[0], &byte, 1) == 1);
    const client second = running.connect();
    REQUIRE(::write(released[1], "", 1) == 1);
    CHECK(call(second, count_calls) == 2);
    waiter.join();
    CHECK(blocked == 1);
}

TEST_CASE("on ours a reply that cannot be sent fails with its cause", "[tirpc]") {
    const server running{"iwarp"};
    const client caller = running.connect();
    u_int result = 0;
    CHECK(try_call(caller, reply_badly, result) == RPC_SYSTEMERROR);
    CHECK(try_call(caller, reply_at_length, result) == RPC_CANTRECV);
    CHECK(call(caller, NULLPROC) == 1);
}

TEST_CASE("on ours a call that comes again gets the cached reply and there are statistics", "[tirpc]") {
    const server running{GENERATE("iwarp", "tcp")};
    const auto call_anew = [&](rpcproc_t number) {
        const client caller = running.connect();
        std::uint32_t xid = 77;
        REQUIRE(clnt_control(caller.get(), CLSET_XID, reinterpret_cast<char*>(&xid)));
        return call(caller, number);
    };
    CHECK(call_anew(count_once) == 1);
    CHECK(call_anew(count_once) == 1);
    CHECK(call_anew(count_calls) == 2);
    CHECK(call_anew(count_calls) == 3);
    CHECK(call_anew(count_in_statistics) == 5);
}

}  // namespace
}  // namespace rpcrdma::test
