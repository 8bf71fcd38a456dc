/* The C API's handlers, which a server has for its clients' calls, and a client for callbacks. */
#ifndef RPCRDMA_REQUEST_H
#define RPCRDMA_REQUEST_H

#include <rpcrdma/call.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A call that awaits its answer. Its handler owns it, and must answer it exactly once: now or later, from any thread,
 * even after its connection, its server or its loop has gone. Answering frees it, and all that was read from it. */
typedef struct rpcrdma_request rpcrdma_request;
typedef void (*rpcrdma_handler)(rpcrdma_request* request, void* user);

RPCRDMA_API uint32_t rpcrdma_request_xid(const rpcrdma_request* request);
RPCRDMA_API uint32_t rpcrdma_request_program(const rpcrdma_request* request);
RPCRDMA_API uint32_t rpcrdma_request_version(const rpcrdma_request* request);
RPCRDMA_API uint32_t rpcrdma_request_procedure(const rpcrdma_request* request);
RPCRDMA_API rpcrdma_auth rpcrdma_request_credential(const rpcrdma_request* request);
RPCRDMA_API rpcrdma_auth rpcrdma_request_verifier(const rpcrdma_request* request);
RPCRDMA_API const rpcrdma_connection* rpcrdma_request_connection(const rpcrdma_request* request);
RPCRDMA_API rpcrdma_reader rpcrdma_request_arguments(const rpcrdma_request* request);
/* Returns what rpcrdma_request_set_user_data() was given for this connection, or NULL. */
RPCRDMA_API void* rpcrdma_request_user_data(const rpcrdma_request* request);
/* Gives the connection a pointer of yours, once; a second fails with -EINVAL. Unless this fails, `release` runs, on any
 * thread, when the connection has closed and its last request has been answered. It may be NULL. */
RPCRDMA_API int rpcrdma_request_set_user_data(rpcrdma_request* request, void* data, void (*release)(void* data));
/* For a call of NFS version 2, 3 or 4: fails with RPCRDMA_GARBAGE_ARGUMENTS unless each Read chunk holds an item that
 * RFC 8267 allows there. Your decoder may then take any opaque or string from a chunk. */
RPCRDMA_API int rpcrdma_request_check_nfs_chunks(const rpcrdma_request* request);
/* Whether no answer can reach the client any more. A call that is then not started is ended by rpcrdma_request_drop(),
 * which the reply cache forgets. */
RPCRDMA_API bool rpcrdma_request_is_abandoned(const rpcrdma_request* request);
/* The most encoded results that can go back, not counting DDP-eligible items that have a Write chunk. */
RPCRDMA_API size_t rpcrdma_request_max_results_bytes(const rpcrdma_request* request);
/* Returns the room for that eligible result, or 0 if the client offered no Write chunk for it. */
RPCRDMA_API size_t rpcrdma_request_write_chunk_bytes(const rpcrdma_request* request, size_t index);
/* Takes `bytes` for the results from the client's share of the server's memory, until the request is answered. Unless
 * this fails, `then` gets the request back, once: inside this function if a handler calls it and there is room, and
 * otherwise on the connection's loop when there is, or when the connection has closed. After a failure the request has
 * been answered with SYSTEM_ERR. */
RPCRDMA_API int rpcrdma_request_reserve(rpcrdma_request* request, size_t bytes, rpcrdma_handler then, void* user);

/* A part of a regular file. The descriptor is open for reading, and not with O_DIRECT. Its position is not used. */
typedef struct {
    int descriptor;
    uint64_t offset;
    size_t size;
} rpcrdma_file_range;
typedef void (*rpcrdma_on_piece)(rpcrdma_request* request, int error, rpcrdma_piece piece, void* user);

/* These take a range of a file for the results, as a piece of the kind RPCRDMA_FILE_ITEM. That is shorter than the
 * range only if the file ended first, and needs the descriptor no more. Release its `bytes` when you have replied. On
 * `tcp`, and on `iwarp` without CRC, 64 KiB or more go from the page cache to the socket with no copy, so a change to
 * the file may show until the client has them, and a truncation as zeros. They fail with the errno of the read, a
 * shortage, or RPCRDMA_CALL_TOO_LARGE.
 *
 * This one waits for the disk, and so is for a thread of your own. */
RPCRDMA_API int rpcrdma_request_read_file(const rpcrdma_request* request, rpcrdma_file_range range,
                                          rpcrdma_piece* made);
/* This one fails with -EAGAIN instead, also if the file system cannot tell. */
RPCRDMA_API int rpcrdma_request_try_read_file(const rpcrdma_request* request, rpcrdma_file_range range,
                                              rpcrdma_piece* made);
/* This one leaves what would wait to a helper thread of the loop, which reads one range at a time. Unless it fails,
 * `then` gets the request back, once: inside this function if nothing has to wait, and otherwise on the connection's
 * loop, or with RPCRDMA_CLOSED on any thread if the call is abandoned. The descriptor must stay open until then. After
 * a failure of this function the request has been answered with SYSTEM_ERR. */
RPCRDMA_API int rpcrdma_request_async_read_file(rpcrdma_request* request, rpcrdma_file_range range,
                                                rpcrdma_on_piece then, void* user);

/* Sets the verifier of the reply, in place of AUTH_NONE. It is copied. */
RPCRDMA_API int rpcrdma_request_set_verifier(rpcrdma_request* request, rpcrdma_auth verifier);

/* Has `then` told, once, what became of the answer. 0 means that it has left: the device has completed its Send, or the
 * socket has taken it. Otherwise the error is RPCRDMA_REPLY_TOO_LARGE, RPCRDMA_CONNECTION_LOST or another. It runs on
 * the connection's loop, or on any thread if the connection has closed. A second fails with -EINVAL. */
RPCRDMA_API int rpcrdma_request_on_delivery(rpcrdma_request* request, void (*then)(int error, void* user), void* user);

/* A copy of results that can be sent any number of times, from any thread, as a slot of an NFSv4.1 session needs. */
typedef struct rpcrdma_saved_reply rpcrdma_saved_reply;

RPCRDMA_API int rpcrdma_saved_reply_new(const rpcrdma_piece* results, size_t count, rpcrdma_saved_reply** made);
/* Takes the encoded results of that call of NFS, and finds their DDP-eligible items. */
RPCRDMA_API int rpcrdma_saved_reply_new_nfs(const rpcrdma_request* request, rpcrdma_bytes results,
                                            rpcrdma_saved_reply** made);
RPCRDMA_API void rpcrdma_saved_reply_free(rpcrdma_saved_reply* saved);

/* These functions answer. An answer that cannot be encoded goes as SYSTEM_ERR, and rpcrdma_request_reply() then returns
 * why. */
RPCRDMA_API int rpcrdma_request_reply(rpcrdma_request* request, const rpcrdma_piece* results, size_t count);
/* Sends the encoded results of a call of NFS version 2, 3 or 4, and finds their DDP-eligible items itself. */
RPCRDMA_API int rpcrdma_request_reply_nfs(rpcrdma_request* request, rpcrdma_bytes results);
/* Sends saved results into this call's own chunks. They may be freed at once. */
RPCRDMA_API int rpcrdma_request_reply_saved(rpcrdma_request* request, const rpcrdma_saved_reply* saved);
/* Sends RPCRDMA_PROGRAM_UNAVAILABLE, RPCRDMA_PROCEDURE_UNAVAILABLE or RPCRDMA_GARBAGE_ARGUMENTS, and any other error
 * as SYSTEM_ERR. */
RPCRDMA_API void rpcrdma_request_fail(rpcrdma_request* request, int error);
/* Sends PROG_MISMATCH. */
RPCRDMA_API void rpcrdma_request_fail_version(rpcrdma_request* request, uint32_t low, uint32_t high);
/* Refuses the credentials, with an auth_stat of RFC 5531. */
RPCRDMA_API void rpcrdma_request_deny(rpcrdma_request* request, uint32_t auth_status);
/* Closes the connection, which is the only way not to answer. */
RPCRDMA_API void rpcrdma_request_drop(rpcrdma_request* request);

/* The other end of the connection that a request came by. It does not keep the connection open, may outlive it, its
 * server and its loop, and is safe to use on any thread. */
typedef struct rpcrdma_peer rpcrdma_peer;

RPCRDMA_API int rpcrdma_request_peer(const rpcrdma_request* request, rpcrdma_peer** made);
RPCRDMA_API void rpcrdma_peer_free(rpcrdma_peer* peer);
/* No two connections of one server, or of one client, have the same id. */
RPCRDMA_API uint64_t rpcrdma_peer_id(const rpcrdma_peer* peer);
/* The largest callback, and the largest reply to one, with their RPC headers. */
RPCRDMA_API size_t rpcrdma_peer_max_call_bytes(const rpcrdma_peer* peer);
RPCRDMA_API size_t rpcrdma_peer_max_reply_bytes(const rpcrdma_peer* peer);
/* Sends a callback to a client (RFC 8167), once it has said that it serves that program. Unless this fails, `on_reply`
 * runs on the connection's loop, or inside this function if the connection has closed. */
RPCRDMA_API int rpcrdma_peer_call(rpcrdma_peer* peer, uint32_t program, uint32_t version, uint32_t procedure,
                                  const rpcrdma_piece* arguments, size_t count, const rpcrdma_call_options* options,
                                  rpcrdma_on_reply on_reply, void* user);
RPCRDMA_API int rpcrdma_peer_close(rpcrdma_peer* peer);
/* Runs `event` once the connection has closed: on its loop, or inside this function if it has already. */
RPCRDMA_API int rpcrdma_peer_on_close(rpcrdma_peer* peer, void (*event)(void* user), void* user);
/* Returns why callbacks do not reach the client, or 0: the connection has closed, or the last callback that ended had
 * timed out, found its program unserved or had its credential refused. NFSv4.1 reports that by
 * SEQ4_STATUS_CB_PATH_DOWN. */
RPCRDMA_API int rpcrdma_peer_backchannel_error(const rpcrdma_peer* peer);
/* Runs `event` once, when that next has an error: on the connection's loop, or inside this function if it has closed.
 */
RPCRDMA_API int rpcrdma_peer_on_backchannel_down(rpcrdma_peer* peer, void (*event)(int error, void* user), void* user);

#ifdef __cplusplus
}
#endif

#endif
