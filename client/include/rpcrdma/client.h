/* The C API's client. common.h has the rules that all functions follow. */
#ifndef RPCRDMA_CLIENT_H
#define RPCRDMA_CLIENT_H

#include <rpcrdma/request.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Calls one program on one server. It connects when a call needs it. Until it has connected once, a failure to connect
 * ends the calls; after that they wait for the server to come back, each until its own deadline. */
typedef struct rpcrdma_client rpcrdma_client;

/* `url` looks like "rdma://filer" or "tcp://[::1]:2049". Fails for a malformed URL, or an option out of range. */
RPCRDMA_API int rpcrdma_client_new(rpcrdma_loop* loop, const char* url, uint32_t program, uint32_t version,
                                   const rpcrdma_options* options, rpcrdma_client** made);
/* This does not block. The client's calls then end, from its loop, with RPCRDMA_CLOSED or RPCRDMA_CLOSED_UNSENT. */
RPCRDMA_API void rpcrdma_client_free(rpcrdma_client* client);

/* Starts a call. Unless this fails, `on_reply` runs, but never inside this function. The array may go at once, and
 * borrowed memory in it must last until the call has ended. */
RPCRDMA_API int rpcrdma_client_call(rpcrdma_client* client, uint32_t procedure, const rpcrdma_piece* arguments,
                                    size_t count, const rpcrdma_call_options* options, rpcrdma_on_reply on_reply,
                                    void* user);
/* Works likewise, and gets a number by which the call can be cancelled. No two calls of a client have the same. */
RPCRDMA_API int rpcrdma_client_start(rpcrdma_client* client, uint32_t procedure, const rpcrdma_piece* arguments,
                                     size_t count, const rpcrdma_call_options* options, rpcrdma_on_reply on_reply,
                                     void* user, uint64_t* call);
/* Has a call end with -ECANCELED, perhaps inside this function. One that the server may have seen is left alone unless
 * `even_if_sent`, which may cost its connection. Its callback tells which it was. Fails with -ENOENT if the call has
 * ended. */
RPCRDMA_API int rpcrdma_client_cancel(rpcrdma_client* client, uint64_t call, bool even_if_sent);
/* Connects now, to learn of a failure before the first call. Unless this fails, `on_done` runs, but never inside this
 * function. */
RPCRDMA_API int rpcrdma_client_connect(rpcrdma_client* client, void (*on_done)(int error, void* user), void* user);
/* Refuses later calls, waits for those under way, has the server forget its Kerberos context, and closes. Unless this
 * fails, `on_done` then runs, but never inside this function. The client must still be freed. */
RPCRDMA_API int rpcrdma_client_shutdown(rpcrdma_client* client, void (*on_done)(int error, void* user), void* user);
/* Serves callbacks from the server (RFC 8167). Fails with -EINVAL for a version that is served already. */
RPCRDMA_API int rpcrdma_client_serve(rpcrdma_client* client, uint32_t program, uint32_t version,
                                     rpcrdma_handler handler, void* user);

/* Returns the first open connection, or NULL. It lasts until the loop next runs, or the callback that asked returns. */
RPCRDMA_API const rpcrdma_connection* rpcrdma_client_connection(const rpcrdma_client* client);
/* Returns why the last connection ended or could not be made, or NULL. That is the cause of RPCRDMA_CONNECTION_LOST.
 * It lasts as the text of rpcrdma_strerror() does. */
RPCRDMA_API const char* rpcrdma_client_last_failure(const rpcrdma_client* client);
/* Returns the handle of the Kerberos context in use, whose size is 0 before the first call. It is both handles of
 * NFSv4.1's `gss_cb_handles4`, and lasts until the loop next runs. */
RPCRDMA_API const void* rpcrdma_client_context_handle(const rpcrdma_client* client, size_t* size);
/* Formats the statistics as text, which the caller must free(). */
RPCRDMA_API int rpcrdma_client_statistics(const rpcrdma_client* client, rpcrdma_format format, char** made);

#ifdef __cplusplus
}
#endif

#endif
