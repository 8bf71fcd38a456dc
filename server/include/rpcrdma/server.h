/* The C API's server. common.h has the rules that all functions follow. */
#ifndef RPCRDMA_SERVER_H
#define RPCRDMA_SERVER_H

#include <rpcrdma/request.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Serves programs on any number of addresses. Connections go to its loops round-robin, so with several loops, each
 * run by a thread of its own, handlers run at the same time. Its functions may run on any thread, one at a time. */
typedef struct rpcrdma_server rpcrdma_server;

/* Fails for an option that is out of range. */
RPCRDMA_API int rpcrdma_server_new(rpcrdma_loop* const* loops, size_t count, const rpcrdma_options* options,
                                   rpcrdma_server** made);
/* Starts no more handlers, and does not block. Each loop drops its connections when it next runs, or is freed. */
RPCRDMA_API void rpcrdma_server_free(rpcrdma_server* server);

/* Other programs get PROG_UNAVAIL, and other versions PROG_MISMATCH. Procedure 0 reaches the handler like any other.
 * These three fail with -EINVAL after the first rpcrdma_server_listen(), or for what is served already. */
RPCRDMA_API int rpcrdma_server_serve(rpcrdma_server* server, uint32_t program, uint32_t version,
                                     rpcrdma_handler handler, void* user);
/* Also names procedures that must not run twice. A retransmitted call to one gets the cached reply. */
RPCRDMA_API int rpcrdma_server_serve_cached(rpcrdma_server* server, uint32_t program, uint32_t version,
                                            const uint32_t* procedures, size_t count, rpcrdma_handler handler,
                                            void* user);
/* Serves every program and version that the others do not name. */
RPCRDMA_API int rpcrdma_server_serve_others(rpcrdma_server* server, rpcrdma_handler handler, void* user);

/* Binds a URL such as "rdma://[::]:20049" at once. A host name is looked up here, which blocks. Port 0 is any free
 * one. `port` may be NULL, and gets the port that was bound. */
RPCRDMA_API int rpcrdma_server_listen(rpcrdma_server* server, const char* url, uint16_t* port);
/* Serves a TCP socket that listens already, such as one from systemd. It takes a duplicate, and makes the socket
 * non-blocking. `transport` is "iwarp", "tcp" or "rdma", which is `iwarp` on the socket, and `verbs` at the same
 * address too if a device can have that. */
RPCRDMA_API int rpcrdma_server_listen_on(rpcrdma_server* server, int descriptor, const char* transport);
/* Returns the loop of a request that this server has taken. It is safe from any thread. */
RPCRDMA_API rpcrdma_loop* rpcrdma_server_loop_of(const rpcrdma_server* server, const rpcrdma_request* request);
/* Stops listening and starts no more handlers, but closes each connection once its replies have arrived. Unless this
 * fails, `on_done` runs, on any of the loops: with RPCRDMA_REPLIES_CUT if the grace passed or a connection was lost
 * first. If the server was shutting down already it runs inside this function, with RPCRDMA_CLOSED. */
RPCRDMA_API int rpcrdma_server_shut_down(rpcrdma_server* server, uint32_t grace_ms,
                                         void (*on_done)(int error, void* user), void* user);
/* Asks each loop for its part. Unless this fails, `on_done` runs on any of them, with NULL after an error. */
RPCRDMA_API int rpcrdma_server_statistics(rpcrdma_server* server, rpcrdma_format format,
                                          void (*on_done)(int error, const char* text, void* user), void* user);

/* Chooses where a Read chunk of `size` bytes lands, given the arguments before it, the last of them its length word.
 * It gives up one reference to at least that many bytes, which nothing else uses until they come back. Given fewer, or
 * memory that the device cannot safely fill, the library uses its own. */
typedef rpcrdma_bytes (*rpcrdma_placer)(uint32_t program, uint32_t version, uint32_t procedure, rpcrdma_bytes arguments,
                                        size_t size, void* user);

RPCRDMA_API int rpcrdma_options_set_placer(rpcrdma_options* options, rpcrdma_placer place, void* user);

/* A Read chunk that is about to be fetched. Later releases may add members at its end. */
typedef struct {
    uint32_t program;
    uint32_t version;
    uint32_t procedure;
    rpcrdma_bytes arguments; /* Those before it, the last of them its length word. */
    size_t size;
    const rpcrdma_connection* connection;
    rpcrdma_auth credential;
    uint64_t peer_id;
    void* user_data; /* See rpcrdma_request_set_user_data(). */
} rpcrdma_chunk;

/* Works as a placer does, but gives up one reference to each of up to `room` pieces, which are filled in order, and
 * returns their number. With 0 the placer is asked, if there is one. rpcrdma_read_pieces() finds them again. */
typedef size_t (*rpcrdma_scatterer)(const rpcrdma_chunk* chunk, rpcrdma_bytes* pieces, size_t room, void* user);

RPCRDMA_API int rpcrdma_options_set_scatterer(rpcrdma_options* options, rpcrdma_scatterer scatter, void* user);

/* A server asks this about the host of each new `tcp` connection. If the answer is yes, the connection may start with a
 * header of PROXY protocol version 2, and the client that this names is then its remote address for every purpose. */
RPCRDMA_API int rpcrdma_options_set_proxies(rpcrdma_options* options, bool (*is_proxy)(const char* host, void* user),
                                            void* user);

#ifdef __cplusplus
}
#endif

#endif
