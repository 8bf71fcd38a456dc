/* The C API's calls: those from a client to its server, and callbacks from a server to its client. */
#ifndef RPCRDMA_CALL_H
#define RPCRDMA_CALL_H

#include <rpcrdma/message.h>

#ifdef __cplusplus
extern "C" {
#endif

/* How a call is made. It is read when a call starts, so it may then be changed or used again. NULL stands for the
 * defaults. It is for one thread at a time. */
typedef struct rpcrdma_call_options rpcrdma_call_options;

typedef enum {
    /* The most that the encoded results can hold, less their DDP-eligible items. A larger reply fails with
     * RPCRDMA_CHUNK_ERROR. The default is 512, which fits inline on every connection. */
    RPCRDMA_CALL_REPLY_BYTES = 1,
    RPCRDMA_CALL_TIMEOUT_MS, /* It counts from the call's start, so it covers connecting. Default: the client's. */
    RPCRDMA_CALL_RESEND,     /* 1 if the call may be sent again when its connection is lost. Default: 0. */
    RPCRDMA_CALL_PLACEMENT,  /* 0 keeps every item in the stream, for RPCSEC_GSS integrity and privacy. Default: 1. */
    RPCRDMA_CALL_XID,        /* These three replace the client's. */
    RPCRDMA_CALL_PROGRAM,
    RPCRDMA_CALL_VERSION
} rpcrdma_call_option;

RPCRDMA_API int rpcrdma_call_options_new(rpcrdma_call_options** made);
RPCRDMA_API void rpcrdma_call_options_free(rpcrdma_call_options* options);
/* Fails with -EINVAL for an option that this version does not know, or a value that is out of its range. */
RPCRDMA_API int rpcrdma_call_options_set(rpcrdma_call_options* options, rpcrdma_call_option name, uint64_t value);
/* Makes room for one of the first 4 eligible results: `into.size` bytes, at `into.data` or, if that is NULL, in the
 * library's memory. The options keep a reference. A buffer is the library's until its call has ended. */
RPCRDMA_API int rpcrdma_call_options_set_result(rpcrdma_call_options* options, size_t index, rpcrdma_bytes into);
/* Both are copied. The default is AUTH_NONE. */
RPCRDMA_API int rpcrdma_call_options_set_auth(rpcrdma_call_options* options, rpcrdma_auth credential,
                                              rpcrdma_auth verifier);

/* The outcome of a call. After an error its results are empty. */
typedef struct rpcrdma_reply rpcrdma_reply;

RPCRDMA_API rpcrdma_reader rpcrdma_reply_results(const rpcrdma_reply* reply);
RPCRDMA_API uint32_t rpcrdma_reply_xid(const rpcrdma_reply* reply);
RPCRDMA_API rpcrdma_auth rpcrdma_reply_verifier(const rpcrdma_reply* reply);
/* Gets the versions that the server offers, after RPCRDMA_VERSION_UNAVAILABLE. */
RPCRDMA_API void rpcrdma_reply_versions(const rpcrdma_reply* reply, uint32_t* low, uint32_t* high);
/* The reason for RPCRDMA_AUTH_ERROR (RFC 5531, section 9). */
RPCRDMA_API uint32_t rpcrdma_reply_auth_status(const rpcrdma_reply* reply);

/* Runs exactly once for each call that has started. The peer can no longer reach the call's memory. */
typedef void (*rpcrdma_on_reply)(int error, const rpcrdma_reply* reply, void* user);

#ifdef __cplusplus
}
#endif

#endif
