/* What the C API's clients and servers have in common: errors, the loop and options.
 *
 * These rules hold in all its headers.
 * - A function that returns `int` returns 0 or an error. One that makes an object leaves it in its last argument.
 * - Pointers that a function is given need last only until it returns, unless it says otherwise. None is NULL, but
 *   for `options`, `user`, an array of length 0, and what a function named *_free is given.
 * - A loop, with its clients, is for one thread at a time. Callbacks run inside rpcrdma_loop_run(), and may call any
 *   function but that. What they are given lasts until they return, unless they say otherwise.
 * - Making and configuring objects opens no descriptor, thread or device. So all may be set up before fork(), and
 *   each process may then start its own copy, by listening, calling, or asking for the loop's descriptor.
 */
#ifndef RPCRDMA_COMMON_H
#define RPCRDMA_COMMON_H

#include <rpcrdma/detail/export.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Errors. A negative one is an errno, such as -ENOMEM or -EINVAL. There are more positive ones than are named here. */
enum {
    RPCRDMA_BAD_ADDRESS = 1,
    RPCRDMA_HOST_NOT_FOUND = 20,
    RPCRDMA_NO_DEVICE = 21,
    RPCRDMA_ADDRESS_IN_USE = 24,
    RPCRDMA_CONNECTION_REFUSED = 27,
    RPCRDMA_RPCBIND_UNREACHABLE = 35,
    RPCRDMA_RPCBIND_REFUSED = 36,
    RPCRDMA_NOT_REGISTERED = 37,
    RPCRDMA_PROCESS_CHANGED = 40,
    RPCRDMA_NOT_A_LISTENER = 41,
    RPCRDMA_IDENTITY_REFUSED = 43,
    RPCRDMA_BAD_SOURCE = 44,
    RPCRDMA_MEMLOCK_EXHAUSTED = 50,
    RPCRDMA_OUT_OF_MEMORY = 53,
    RPCRDMA_BACKLOG_FULL = 54,
    RPCRDMA_CALL_TOO_LARGE = 56,
    RPCRDMA_TIMED_OUT_UNSENT = 59,
    RPCRDMA_CLOSED_UNSENT = 60,
    RPCRDMA_POOL_EXHAUSTED = 63,
    RPCRDMA_DESCRIPTORS_EXHAUSTED = 64,
    RPCRDMA_THREADS_EXHAUSTED = 65,
    RPCRDMA_KERBEROS_LEFT_OUT = 67,
    RPCRDMA_KERBEROS_FAILED = 68,
    RPCRDMA_NO_TICKET = 69,
    RPCRDMA_NO_KDC = 70,
    RPCRDMA_UNKNOWN_SERVICE = 71,
    RPCRDMA_WRONG_KEY = 72,
    RPCRDMA_CLOCK_SKEW = 73,
    RPCRDMA_BAD_KEYTAB = 74,
    RPCRDMA_AUTH_ERROR = 82,
    RPCRDMA_PROGRAM_UNAVAILABLE = 83,
    RPCRDMA_VERSION_UNAVAILABLE = 84,
    RPCRDMA_PROCEDURE_UNAVAILABLE = 85,
    RPCRDMA_GARBAGE_ARGUMENTS = 86,
    RPCRDMA_TIMED_OUT = 100,
    RPCRDMA_CONNECTION_LOST = 101,
    RPCRDMA_CLOSED = 102,
    RPCRDMA_CHUNK_ERROR = 103,
    RPCRDMA_SYSTEM_ERROR = 104,
    RPCRDMA_FORGED_REPLY = 108,
    RPCRDMA_REPLIES_CUT = 141,
    RPCRDMA_REPLY_TOO_LARGE = 170
};

/* Returns the error's cause and its cure. The text lasts until this thread next calls this function. */
RPCRDMA_API const char* rpcrdma_strerror(int error);
/* Returns the cause and the cure of the last error that a function returned on this thread, with what it was about,
 * such as an option's name. The text lasts until the next such error. */
RPCRDMA_API const char* rpcrdma_last_error(void);
/* Whether the server may have run a call that ended like this. If not, it is always safe to call again. */
RPCRDMA_API bool rpcrdma_may_have_run(int error);

/* Where connections live and callbacks run. */
typedef struct rpcrdma_loop rpcrdma_loop;

RPCRDMA_API int rpcrdma_loop_new(rpcrdma_loop** made);
/* Free its clients and servers first. What they have left to do, callbacks included, is done here without waiting.
 * Do not call this from a callback. */
RPCRDMA_API void rpcrdma_loop_free(rpcrdma_loop* loop);
/* Returns a descriptor for poll() or epoll, or a negative errno. It is level-triggered, and readable whenever
 * rpcrdma_loop_run() has work, timers included. It is the loop's, so neither read nor close it. */
RPCRDMA_API int rpcrdma_loop_fd(rpcrdma_loop* loop);
/* Waits for work for at most `timeout_ms`, or without limit if that is negative, and does a bounded amount. It may
 * return having done nothing, as after a signal. Fails with -EDEADLK inside a callback. */
RPCRDMA_API int rpcrdma_loop_run(rpcrdma_loop* loop, int timeout_ms);
/* Has the loop call `work` once. It is safe from any thread, but not from a signal handler. */
RPCRDMA_API int rpcrdma_loop_post(rpcrdma_loop* loop, void (*work)(void* user), void* user);

/* What one connection uses. Its strings last as long as it does. */
typedef struct rpcrdma_connection rpcrdma_connection;

/* Returns "verbs", "iwarp" or "tcp". */
RPCRDMA_API const char* rpcrdma_connection_transport(const rpcrdma_connection* connection);
/* Hosts are written as numbers. */
RPCRDMA_API const char* rpcrdma_connection_remote_host(const rpcrdma_connection* connection);
RPCRDMA_API uint16_t rpcrdma_connection_remote_port(const rpcrdma_connection* connection);
RPCRDMA_API const char* rpcrdma_connection_local_host(const rpcrdma_connection* connection);
RPCRDMA_API uint16_t rpcrdma_connection_local_port(const rpcrdma_connection* connection);
/* These return the size of the address. An IPv4 peer has an AF_INET one, also at an IPv6 listener. */
RPCRDMA_API socklen_t rpcrdma_connection_remote_address(const rpcrdma_connection* connection,
                                                        struct sockaddr_storage* address);
RPCRDMA_API socklen_t rpcrdma_connection_local_address(const rpcrdma_connection* connection,
                                                       struct sockaddr_storage* address);

/* Options for clients and servers, which copy what applies to them and check its range. NULL stands for the defaults.
 * The manual's table of options has each under the same name. */
typedef struct rpcrdma_options rpcrdma_options;

typedef enum {
    RPCRDMA_OPT_CREDITS = 1,
    RPCRDMA_OPT_INLINE_SEND_BYTES,
    RPCRDMA_OPT_INLINE_RECEIVE_BYTES,
    RPCRDMA_OPT_MAX_INLINE_DATA,
    RPCRDMA_OPT_MAX_MESSAGE_BYTES,
    RPCRDMA_OPT_MAX_POOL_BYTES,
    RPCRDMA_OPT_MAX_PINNED_BYTES,
    RPCRDMA_OPT_REMOTE_INVALIDATION,
    RPCRDMA_OPT_STRATEGY, /* 0 is automatic, 1 an MR for each segment, 2 memory windows (MWs), and 3 pooled. */
    RPCRDMA_OPT_CRC,
    RPCRDMA_OPT_BUSY_POLL_US,
    RPCRDMA_OPT_CONNECT_TIMEOUT_MS,
    RPCRDMA_OPT_REVERSE_CREDITS,
    RPCRDMA_OPT_STALL_TIMEOUT_MS,
    RPCRDMA_OPT_RECEIVE_BATCH,
    RPCRDMA_OPT_COPY_THRESHOLD,
    RPCRDMA_OPT_TRAFFIC_CLASS, /* The whole byte, which is four times the DSCP. */
    RPCRDMA_OPT_ACK_TIMEOUT_US,
    RPCRDMA_OPT_RETRIES,
    RPCRDMA_OPT_RNR_RETRIES,
    RPCRDMA_OPT_READ_DEPTH,
    RPCRDMA_OPT_RELAXED_ORDERING,
    RPCRDMA_OPT_HUGE_PAGES,
    RPCRDMA_OPT_DEVICE_EVENTS,

    /* Options of clients. */
    RPCRDMA_OPT_CALL_TIMEOUT_MS = 100,
    RPCRDMA_OPT_MAX_CALLS,
    RPCRDMA_OPT_WRITE_PAD,
    RPCRDMA_OPT_ALL_CHUNK_FORMS,
    RPCRDMA_OPT_CONNECTIONS,
    RPCRDMA_OPT_MAX_SENDS,
    RPCRDMA_OPT_MIN_RECONNECT_DELAY_MS,
    RPCRDMA_OPT_MAX_RECONNECT_DELAY_MS,
    RPCRDMA_OPT_KEEP_ALIVE_MS,
    RPCRDMA_OPT_RESERVED_PORT,
    RPCRDMA_OPT_CLNT_REPLY_BYTES, /* A CLIENT's bound for results with no binding. Default: 1 MiB + 4 KiB. */
    RPCRDMA_OPT_WEAKEST_CALLBACK, /* An rpcrdma_security. */

    /* Options of servers. */
    RPCRDMA_OPT_MAX_CONNECTIONS = 200,
    RPCRDMA_OPT_MAX_FETCH_BYTES,
    RPCRDMA_OPT_MAX_FETCHED_BYTES,
    RPCRDMA_OPT_REPLY_CACHE_MAX_REPLIES,
    RPCRDMA_OPT_REPLY_CACHE_MAX_BYTES,
    RPCRDMA_OPT_REPLY_CACHE_LIFETIME_S,
    RPCRDMA_OPT_MAX_HELD_BYTES,
    RPCRDMA_OPT_MAX_UNSENT_BYTES,
    RPCRDMA_OPT_SHARED_RECEIVES,
    RPCRDMA_OPT_MEASURE_LATENCY,
    RPCRDMA_OPT_MAX_CONTEXTS,
    RPCRDMA_OPT_MAX_CONTEXT_LIFETIME_S
} rpcrdma_option;

typedef enum { RPCRDMA_LOG_DEBUG, RPCRDMA_LOG_INFO, RPCRDMA_LOG_WARNING, RPCRDMA_LOG_ERROR } rpcrdma_log_level;

RPCRDMA_API int rpcrdma_options_new(rpcrdma_options** made);
RPCRDMA_API void rpcrdma_options_free(rpcrdma_options* options);
/* Switches are 0 or 1. Fails with -EINVAL for an option that this version does not know. */
RPCRDMA_API int rpcrdma_options_set(rpcrdma_options* options, rpcrdma_option name, uint64_t value);
/* These two add a client's rails: an address of this host to connect from, written as numbers, and a further URL of its
 * server. Its connections go through both lists in step, and each entry gets at least one. */
RPCRDMA_API int rpcrdma_options_add_source(rpcrdma_options* options, const char* host);
RPCRDMA_API int rpcrdma_options_add_server(rpcrdma_options* options, const char* url);
/* The library logs nowhere else. A line is printable ASCII with no newline. Each `user` among the options must last as
 * long as the loops of the clients and servers that are made from them. */
RPCRDMA_API int rpcrdma_options_set_log(rpcrdma_options* options,
                                        void (*log)(rpcrdma_log_level level, const char* line, void* user), void* user);
/* A server asks this about each new connection, and closes it before any call if the answer is no. */
RPCRDMA_API int rpcrdma_options_set_admit(rpcrdma_options* options,
                                          bool (*admit)(const rpcrdma_connection* connection, void* user), void* user);

/* How statistics are written: one JSON object, or Prometheus's text without or with a series for each connection. */
typedef enum { RPCRDMA_JSON, RPCRDMA_PROMETHEUS, RPCRDMA_PROMETHEUS_CONNECTIONS } rpcrdma_format;

#ifdef __cplusplus
}
#endif

#endif
