/// Registration, against a mock of rpcbind in mount and network namespaces of this program's own.

#include "tests/support/catch.hpp"
#include "transport/net/tcp_socket.hpp"

#include <rpcrdma/error.hpp>
#include <rpcrdma/rpcbind.hpp>

#include <rpc/rpc.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iostream>
#include <list>
#include <map>

namespace rpcrdma::test {
namespace {

constexpr std::uint32_t program = 100003;
constexpr int skipped = 77;

using table = std::map<std::string, std::string>;

xdrproc_t routine(auto* function) { return reinterpret_cast<xdrproc_t>(reinterpret_cast<void (*)()>(function)); }

/// A process that runs `prepare`, then `serve`, and is killed when this ends.
class forked {
public:
    forked(const std::function<void()>& prepare, void (*serve)()) {
        std::array<int, 2> ready{};
        REQUIRE(::pipe(ready.data()) == 0);
        id_ = ::fork();
        if (id_ == 0) {
            ::prctl(PR_SET_PDEATHSIG, SIGKILL);
            prepare();
            ::close(ready[1]);
            serve();
            ::_exit(1);
        }
        REQUIRE(id_ > 0);
        ::close(ready[1]);
        char nothing = 0;
        CHECK(::read(ready[0], &nothing, 1) == 0);
        ::close(ready[0]);
    }
    forked(const forked&) = delete;
    forked& operator=(const forked&) = delete;
    ~forked() {
        ::kill(id_, SIGKILL);
        ::waitpid(id_, nullptr, 0);
    }

private:
    pid_t id_ = 0;
};

/// SET, UNSET and DUMP of RFC 1833, for one version of one program. It refuses the netid "rdma" at port 1.
void dispatch(svc_req* call, SVCXPRT* handle) {
    static table entries;
    if (call->rq_proc == RPCBPROC_DUMP) {
        std::list<rpcblist> all;
        rpcblist* first = nullptr;
        for (auto& [netid, where] : entries) {
            first = &all.emplace_front(
                rpcblist{{program, 3, const_cast<char*>(netid.c_str()), where.data(), const_cast<char*>("")}, first});
        }
        ::svc_sendreply(handle, routine(xdr_rpcblist_ptr), static_cast<void*>(&first));
        return;
    }
    rpcb change{};
    svc_getargs(handle, routine(xdr_rpcb), &change);
    bool_t done = FALSE;
    if (call->rq_proc == RPCBPROC_UNSET) {
        done = entries.erase(change.r_netid) > 0 ? TRUE : FALSE;
    } else if (std::string_view{change.r_addr} != "0.0.0.0.0.1") {
        done = entries.emplace(change.r_netid, change.r_addr).first->second == change.r_addr ? TRUE : FALSE;
    }
    svc_freeargs(handle, routine(xdr_rpcb), &change);
    ::svc_sendreply(handle, routine(xdr_bool), &done);
}

void listen_as_rpcbind() {
    const sockaddr_un local{.sun_family = AF_UNIX, .sun_path = _PATH_RPCBINDSOCK};
    const int listening = ::socket(AF_UNIX, SOCK_STREAM, 0);
    ::unlink(local.sun_path);
    if (::bind(listening, reinterpret_cast<const sockaddr*>(&local), sizeof local) != 0 ||
        ::listen(listening, 8) != 0) {
        ::_exit(1);
    }
    ::svc_reg(::svc_vc_create(listening, 0, 0), RPCBPROG, RPCBVERS, dispatch, nullptr);
}

/// One call to the mock, past the library.
void ask(rpcproc_t procedure, xdrproc_t put, void* arguments, xdrproc_t get, void* results) {
    sockaddr_un local{.sun_family = AF_UNIX, .sun_path = _PATH_RPCBINDSOCK};
    const netbuf name{sizeof local, sizeof local, &local};
    const int descriptor = ::socket(AF_UNIX, SOCK_STREAM, 0);
    CLIENT* handle = ::clnt_vc_create(descriptor, &name, RPCBPROG, RPCBVERS, 0, 0);
    REQUIRE(handle != nullptr);
    CHECK(clnt_call(handle, procedure, put, arguments, get, results, (timeval{60, 0})) == RPC_SUCCESS);
    clnt_destroy(handle);
    ::close(descriptor);
}

void plant(const table& entries) {
    for (const auto& [netid, where] : entries) {
        rpcb entry{program, 3, const_cast<char*>(netid.c_str()), const_cast<char*>(where.c_str()),
                   const_cast<char*>("")};
        bool_t done = FALSE;
        ask(RPCBPROC_SET, routine(xdr_rpcb), &entry, routine(xdr_bool), &done);
        REQUIRE(done == TRUE);
    }
}

table registered() {
    rpcblist* first = nullptr;
    ask(RPCBPROC_DUMP, routine(xdr_void), nullptr, routine(xdr_rpcblist_ptr), static_cast<void*>(&first));
    table all;
    for (const rpcblist* each = first; each != nullptr; each = each->rpcb_next) {
        all.emplace(each->rpcb_map.r_netid, each->rpcb_map.r_addr);
    }
    ::xdr_free(routine(xdr_rpcblist_ptr), static_cast<void*>(&first));
    return all;
}

detail::tcp_socket listen_at(std::uint16_t port) {
    return detail::tcp_socket::listen(*detail::socket_address::numeric("0.0.0.0", port)).value();
}

/// Another process that listens at that port.
forked live_server(std::uint16_t port) {
    return {[port] { static const detail::tcp_socket listening = listen_at(port); }, [] { ::pause(); }};
}

address on(transport scheme, std::uint16_t port) { return {scheme, "0.0.0.0", port}; }

/// Port 2049 is "8.1" in a universal address, and 2050 is "8.2".
struct with_rpcbind {
    forked rpcbind{listen_as_rpcbind, ::svc_run};
    rpcbind_registration ours;
};

TEST_CASE_METHOD(with_rpcbind, "a dead server's entries are replaced on every netid", "[rpcbind]") {
    plant({{"tcp", "0.0.0.0.8.1"}, {"tcp6", "::.8.1"}, {"udp", "0.0.0.0.8.1"}, {"rdma", "0.0.0.0.8.3"}});
    const auto port = GENERATE(as<std::uint16_t>{}, 2049, 2050);
    const std::array listening{listen_at(port), listen_at(2052)};
    CHECK_FALSE(ours.add(program, 3, on(transport::iwarp, 2052)));
    CHECK_FALSE(ours.add(program, 3, on(transport::tcp, port)));
    table now = registered();
    CHECK(now.extract("tcp").mapped() == (port == 2049 ? "0.0.0.0.8.1" : "0.0.0.0.8.2"));
    CHECK(now.extract("rdma").mapped() == "0.0.0.0.8.4");
    CHECK(now.empty());
    ours.withdraw();
    CHECK(registered().empty());
}

TEST_CASE_METHOD(with_rpcbind, "a live server keeps its entries and gets none of ours unasked", "[rpcbind]") {
    const forked other = live_server(2049);
    const table theirs{{"tcp", "0.0.0.0.8.1"}};
    plant(theirs);
    CHECK(ours.add(program, 3, on(transport::iwarp, 2052)) == errc::rpcbind_refused);
    CHECK(ours.add(program, 3, on(transport::tcp, 2050)) == errc::rpcbind_refused);
    CHECK(ours.add_beside(program, 3, on(transport::tcp, 2050)) == errc::rpcbind_refused);
    CHECK(registered() == theirs);

    CHECK_FALSE(ours.add_beside(program, 3, on(transport::iwarp, 2052)));
    CHECK(registered() == table{{"tcp", "0.0.0.0.8.1"}, {"rdma", "0.0.0.0.8.4"}});
    ours.withdraw();
    CHECK(registered() == theirs);
}

TEST_CASE_METHOD(with_rpcbind, "a process may add RDMA to the TCP that it registered otherwise", "[rpcbind]") {
    const detail::tcp_socket listening = listen_at(2049);
    plant({{"tcp", "0.0.0.0.8.1"}});
    CHECK_FALSE(ours.add(program, 3, on(transport::iwarp, 2052)));
    CHECK(registered().size() == 2);
}

TEST_CASE_METHOD(with_rpcbind, "an address of two netids is registered on both or on neither", "[rpcbind]") {
    CHECK(ours.add(program, 3, {transport::iwarp, "::", 1}) == errc::rpcbind_refused);
    CHECK(registered().empty());
}

TEST_CASE_METHOD(with_rpcbind, "a server that ends late leaves its successor's entries", "[rpcbind]") {
    CHECK_FALSE(ours.add(program, 3, on(transport::tcp, 2049)));
    const auto port = GENERATE(as<std::uint16_t>{}, 2049, 2050);
    const forked other = live_server(port);
    rpcbind_registration successor;
    CHECK_FALSE(successor.add(program, 3, on(transport::tcp, port)));
    ours.withdraw();
    CHECK(registered() == table{{"tcp", port == 2049 ? "0.0.0.0.8.1" : "0.0.0.0.8.2"}});
}

/// Before any test, and before any thread, which a new user namespace does not allow.
const bool is_isolated = [] {
    const std::string user = "0 " + std::to_string(::geteuid()) + " 1";
    const std::string group = "0 " + std::to_string(::getegid()) + " 1";
    const auto put = [](const char* path, const std::string& text) {
        return !(std::ofstream{path} << text << std::flush).fail();
    };
    if (::unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET) != 0 || !put("/proc/self/setgroups", "deny") ||
        !put("/proc/self/uid_map", user) || !put("/proc/self/gid_map", group) ||
        ::mount("none", "/var/run", "tmpfs", 0, nullptr) != 0) {
        std::cerr << "skipped: this process may not have namespaces of its own\n";
        ::_exit(skipped);
    }
    return true;
}();

}  // namespace
}  // namespace rpcrdma::test
