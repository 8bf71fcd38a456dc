/* An SVCXPRT for libtirpc's svc_run(), and so for rpcgen's dispatchers. */
#ifndef RPCRDMA_SVC_H
#define RPCRDMA_SVC_H

#include <rpcrdma/auth.h>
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
 * the thread of svc_run(), and `xp_fd` is the only descriptor to poll. As on TCP, a dispatcher gets an SVCXPRT for each
 * connection, which svc_destroy() closes. Every call on RDMA needs a reply, so one that its dispatcher has not answered
 * gets SYSTEM_ERR. If svc_sendreply() fails, rpcrdma_last_error() says why.
 *
 * The connections are served by a thread of the handle's, which starts when `xp_fd` is first served. So the process may
 * fork() and drop root before that, and a dispatcher may block, or call setfsuid(). After a fork() one process may
 * serve the handle, and the other may destroy it. The callbacks of the options run on that thread, beside
 * the dispatcher. Unless they name a log, errors go to stderr and to syslog. */
RPCRDMA_API SVCXPRT* rpcrdma_svc_create(const char* url, const rpcrdma_options* options);
/* Works likewise on a socket that listens already. See rpcrdma_server_listen_on(). */
RPCRDMA_API SVCXPRT* rpcrdma_svc_create_on(int descriptor, const char* transport, const rpcrdma_options* options);

/* Formats the server's statistics as text, which the caller must free(). `handle` is the server's or one of its
 * connections', and any other fails with -EINVAL. It is safe from any thread, but not from a callback of the options.
 */
RPCRDMA_API int rpcrdma_svc_statistics(SVCXPRT* handle, rpcrdma_format format, char** made);

#ifdef __cplusplus
}
#endif

#endif
