#include "tests/transport/c_api/ping_by_rpcgen.hpp"

#include "tests/support/catch.hpp"

#include <rpcrdma/svc.h>

#include <rpc/rpcsec_gss.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <vector>

extern "C" void ping_program_1(svc_req* call, SVCXPRT* transport);

void* ping_null_1_svc(void* /*nothing*/, svc_req* call) {
    rpc_gss_rawcred_t* caller = nullptr;
    if (call->rq_cred.oa_flavor == RPCSEC_GSS && ::rpc_gss_getcred(call, &caller, nullptr, nullptr) == FALSE) {
        svcerr_weakauth(call->rq_xprt);
        return nullptr;
    }
    return call;
}

ping_blob* ping_echo_1_svc(ping_blob* blob, svc_req* /*call*/) { return blob; }
ping_blob* ping_long_1_svc(ping_blob* blob, svc_req* /*call*/) { return blob; }
ping_pair* ping_pair_1_svc(ping_pair* pair, svc_req* /*call*/) { return pair; }

ping_data* ping_read_1_svc(ping_read_args* asked, svc_req* /*call*/) {
    static std::vector<char> data;
    static ping_data result;
    data.resize(asked->count);
    for (std::size_t index = 0; index < data.size(); ++index) {
        data[index] = static_cast<char>((asked->offset + index) % 251);
    }
    return &(result = {asked->count, data.data()});
}

ping_write_result* ping_write_1_svc(ping_write_args* given, svc_req* /*call*/) {
    static ping_write_result result;
    return &(result = {given->data.data_len, 0});
}

u_int* ping_delay_1_svc(u_int* value, svc_req* call) {
    if (call->rq_cred.oa_flavor != AUTH_SYS) {
        svcerr_weakauth(call->rq_xprt);
        return nullptr;
    }
    return &(*value = static_cast<authunix_parms*>(call->rq_clntcred)->aup_uid);
}

u_int* ping_callback_1_svc(u_int* value, svc_req* call) {
    if (*value == 1) { return nullptr; }
    return &(*value = ntohs(static_cast<sockaddr_in*>(svc_getrpccaller(call->rq_xprt)->buf)->sin_port));
}

namespace rpcrdma::test {
namespace {

u_short listen_by_tirpc() {
    const int socket = ::socket(AF_INET, SOCK_STREAM, 0);
    sockaddr_in local{.sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
    socklen_t size = sizeof local;
    auto* const name = reinterpret_cast<sockaddr*>(&local);
    const bool listens =
        ::bind(socket, name, size) == 0 && ::listen(socket, 8) == 0 && ::getsockname(socket, name, &size) == 0;
    return listens && ::svc_vc_create(socket, 0, 0) != nullptr ? ntohs(local.sin_port) : 0;
}

}  // namespace

c_options ping_bindings(bool wanted) {
    rpcrdma_options* made = nullptr;
    if (!wanted) { return {made, rpcrdma_options_free}; }
    REQUIRE(rpcrdma_options_new(&made) == 0);
    const auto bind = [made](auto function, std::uint32_t procedure, auto value) {
        REQUIRE(function(made, PING_PROGRAM, PING_V1, procedure, value) == 0);
    };
    for (const auto each_way : {rpcrdma_bind_argument, rpcrdma_bind_result}) {
        bind(each_way, PING_ECHO, offsetof(ping_blob, data.data_val));
        bind(each_way, PING_PAIR, offsetof(ping_pair, first.data.data_val));
        bind(each_way, PING_PAIR, offsetof(ping_pair, second.data.data_val));
    }
    bind(rpcrdma_bind_argument, PING_WRITE, offsetof(ping_write_args, data.data_val));
    bind(rpcrdma_bind_result, PING_READ, offsetof(ping_data, ping_data_val));
    bind(rpcrdma_bind_bound, PING_ECHO, [](const void* sent, std::uint32_t* items) {
        items[0] = static_cast<const ping_blob*>(sent)->data.data_len;
        return 12U;
    });
    bind(rpcrdma_bind_bound, PING_PAIR, [](const void* sent, std::uint32_t* items) {
        items[0] = static_cast<const ping_pair*>(sent)->first.data.data_len;
        items[1] = static_cast<const ping_pair*>(sent)->second.data.data_len;
        return 24U;
    });
    bind(rpcrdma_bind_bound, PING_READ, [](const void* asked, std::uint32_t* items) {
        items[0] = static_cast<const ping_read_args*>(asked)->count;
        return 4U;
    });
    return {made, rpcrdma_options_free};
}

rpcgen_server::rpcgen_server(const std::string& scheme, const rpcrdma_options* options) {
    std::array<int, 2> ends{};
    std::array<u_short, 2> ports{};
    REQUIRE(::pipe(ends.data()) == 0);
    id_ = ::fork();
    REQUIRE(id_ >= 0);
    if (id_ == 0) {
        ::prctl(PR_SET_PDEATHSIG, SIGKILL);
        SVCXPRT* const ours = rpcrdma_svc_create((scheme + "://127.0.0.1:0").c_str(), options);
        if (ours != nullptr && ::svc_reg(ours, PING_PROGRAM, PING_V1, ping_program_1, nullptr) != FALSE) {
            ports = {ours->xp_port, listen_by_tirpc()};
            if (::write(ends[1], &ports, sizeof ports) > 0) { ::svc_run(); }
        }
        ::_exit(1);
    }
    ::close(ends[1]);
    const auto got = ::read(ends[0], &ports, sizeof ports);
    ::close(ends[0]);
    REQUIRE(got == sizeof ports);
    url = scheme + "://127.0.0.1:" + std::to_string(ports[0]);
    plain_url = "tcp://127.0.0.1:" + std::to_string(ports[1]);
}

rpcgen_server::~rpcgen_server() {
    ::kill(id_, SIGKILL);
    ::waitpid(id_, nullptr, 0);
}

}  // namespace rpcrdma::test
