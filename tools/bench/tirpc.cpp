/// libtirpc over TCP. Its client has one call in flight and sleeps, whatever the workload.

#include "plain_socket.hpp"
#include "sampler.hpp"

#include <rpc/rpc.h>

namespace bench {
namespace {

constexpr rpcprog_t program = 0x20000099;
constexpr std::uint32_t max_bytes = 1 << 20;
/// The most that it takes, and its fastest for bulk data.
constexpr unsigned record_bytes = 256 * 1024;

/// Its memory is there already, so that XDR never allocates.
struct payload {
    std::vector<char> memory = std::vector<char>(max_bytes, 1);
    char* data = memory.data();
    unsigned size = 0;
};

bool_t code_data(XDR* stream, payload* value) { return ::xdr_bytes(stream, &value->data, &value->size, max_bytes); }
bool_t code_size(XDR* stream, payload* value) { return ::xdr_u_int(stream, &value->size); }
bool_t code_nothing(XDR* /*stream*/, payload* /*value*/) { return TRUE; }

/// That of the direction in which `large` carries the data.
xdrproc_t routine_for(operation op, operation large) {
    const auto bulk = op == large ? code_data : code_size;
    return reinterpret_cast<xdrproc_t>(reinterpret_cast<void (*)()>(op == operation::null ? code_nothing : bulk));
}

void dispatch(svc_req* call, SVCXPRT* client) {
    static payload held;
    const auto op = static_cast<operation>(call->rq_proc);
    check(svc_getargs(client, routine_for(op, operation::write), &held) != FALSE, "svc_getargs");
    ::svc_sendreply(client, routine_for(op, operation::read), &held);
}

void serve(const workload& /*load*/, const setting& where) {
    const plain_socket client{where.host, 0};
    SVCXPRT* transport = ::svc_fd_create(client.descriptor(), record_bytes, record_bytes);
    check(transport != nullptr && ::svc_reg(transport, program, 1, dispatch, nullptr) != FALSE, "svc_reg");
    ::svc_run();
}

sample call(const workload& load, const setting& where, const target& to) {
    const plain_socket server{where.host, to.port};
    sockaddr_storage unused{};
    const netbuf name{sizeof unused, sizeof unused, &unused};
    const std::unique_ptr<CLIENT, void (*)(CLIENT*)> client{
        ::clnt_vc_create(server.descriptor(), &name, program, 1, record_bytes, record_bytes), [](CLIENT* made) {
            auth_destroy(made->cl_auth);
            clnt_destroy(made);
        }};
    check(client != nullptr, "clnt_vc_create");
    rpcrdma::auth_sys user = bench_user();
    client->cl_auth = ::authunix_create(user.machine_name.data(), user.uid, user.gid,
                                        static_cast<int>(user.groups.size()), user.groups.data());
    check(client->cl_auth != nullptr, "authunix_create");

    payload held{.size = load.size};
    sampler times{load, where, to};
    const timeval limit{60, 0};
    do {
        const clnt_stat status =
            clnt_call(client.get(), static_cast<rpcproc_t>(load.op), routine_for(load.op, operation::write), &held,
                      routine_for(load.op, operation::read), &held, limit);
        check(status == RPC_SUCCESS && held.size == load.size, "clnt_call");
    } while (times.count());
    return times.result();
}

}  // namespace

const contender tirpc{serve, call};

}  // namespace bench
