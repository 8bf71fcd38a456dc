/* A CLIENT for libtirpc's clnt_call(), and so for rpcgen's stubs. */
#ifndef RPCRDMA_CLNT_H
#define RPCRDMA_CLNT_H

#include <rpcrdma/binding.h>

#include <rpc/rpc.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Replaces clnt_create(). It connects to a URL such as "rdma://filer", which blocks, and connects again by itself.
 * On failure it returns NULL and sets `rpc_createerr`, and rpcrdma_last_error() has the cause and the cure, as it
 * does after a call that fails. The options are copied, and may be NULL. End it with clnt_destroy().
 *
 * Threads may share it, and then take turns. It starts with AUTH_NONE in `cl_auth`. clnt_control() knows the timeout,
 * the XID, the program, the version and the server's address. Every call on RDMA has a reply, so one with a timeout of
 * zero waits for that too, for RPCRDMA_OPT_CALL_TIMEOUT_MS, and then throws it away. After a fork()
 * either process may use it or destroy it, and the child's first call makes a connection of its own. */
RPCRDMA_API CLIENT* rpcrdma_clnt_create(const char* url, rpcprog_t program, rpcvers_t version,
                                        const rpcrdma_options* options);

#ifdef __cplusplus
}
#endif

#endif
