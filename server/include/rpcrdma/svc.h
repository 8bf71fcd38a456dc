/* An SVCXPRT for libtirpc's svc_run(), and so for rpcgen's dispatchers. */
#ifndef RPCRDMA_SVC_H
#define RPCRDMA_SVC_H

#include <rpcrdma/binding.h>

#include <rpc/rpc.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Replaces svctcp_create(). It listens at a URL such as "rdma://[::]:20049", beside libtirpc's own sockets, and
 * `xp_port` is the port that it bound. On failure it returns NULL, and rpcrdma_last_error() has the cause and the cure.
 * The options are copied, and may be NULL. End it with svc_destroy().
 *
 * Give svc_reg() no netconfig, or svc_register() the protocol 0, because libtirpc knows no netid for RDMA. It is for
 * the thread of svc_run(). As on UDP, one handle stands for all clients, and svc_getrpccaller() is the caller of the
 * call in hand. Every call on RDMA needs a reply, so one that its dispatcher has not answered gets SYSTEM_ERR. */
RPCRDMA_API SVCXPRT* rpcrdma_svc_create(const char* url, const rpcrdma_options* options);

#ifdef __cplusplus
}
#endif

#endif
