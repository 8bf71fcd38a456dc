/* The C API's Kerberos, by RPCSEC_GSS version 1 (RFC 2203). The handles for libtirpc use libtirpc's own instead, and
 * refuse these options. */
#ifndef RPCRDMA_SECURITY_H
#define RPCRDMA_SECURITY_H

#include <rpcrdma/auth.h>
#include <rpcrdma/request.h>

#ifdef __cplusplus
extern "C" {
#endif

/* How a call is protected, from weakest to strongest. */
typedef enum {
    RPCRDMA_SEC_NONE,
    RPCRDMA_SEC_SYS,
    RPCRDMA_SEC_KRB5,  /* The header is signed. */
    RPCRDMA_SEC_KRB5I, /* Arguments and results are signed too. */
    RPCRDMA_SEC_KRB5P  /* Arguments and results are encrypted. */
} rpcrdma_security;

/* Adds a level that a server takes. Once it has any, another call gets AUTH_TOOWEAK, unless it is to procedure 0. */
RPCRDMA_API int rpcrdma_options_accept_security(rpcrdma_options* options, rpcrdma_security level);
/* Names the server's keytab, in place of the system's. */
RPCRDMA_API int rpcrdma_options_set_keytab(rpcrdma_options* options, const char* path);
/* Has a client make each call that names no credential at a level of Kerberos's, with the process's ticket. `service`
 * is such as "nfs@filer.example.com", and NULL stands for "nfs" at the host of the URL. */
RPCRDMA_API int rpcrdma_options_set_security(rpcrdma_options* options, rpcrdma_security level, const char* service);

/* A level of Kerberos's means that the call has been verified. Its arguments and results are plain all the same. */
RPCRDMA_API rpcrdma_security rpcrdma_request_security(const rpcrdma_request* request);
/* Returns the name that Kerberos has proved, such as "ada@EXAMPLE.COM", or NULL. It lasts as long as the request. */
RPCRDMA_API const char* rpcrdma_request_principal(const rpcrdma_request* request);

typedef struct {
    uint32_t uid;
    uint32_t gid;
    size_t group_count;
    const uint32_t* groups;
} rpcrdma_local_user;

/* Gets the user of this host to whom krb5.conf's `auth_to_local` maps the principal, or returns false. The groups last
 * as long as the request. */
RPCRDMA_API bool rpcrdma_request_local_user(const rpcrdma_request* request, rpcrdma_local_user* user);
/* Works as rpcrdma_impersonation_new() does, with any number of groups. */
RPCRDMA_API int rpcrdma_impersonation_new_user(const rpcrdma_local_user* user, rpcrdma_impersonation** made);

/* From now on, this connection's callbacks that name no credential are made at that level, in this call's context.
 * `handle` is the client's name for it, as in NFSv4.1's `gcbp_handle_from_client`. With a size of 0 they use the
 * server's, and move on to each context in which the same principal calls here. Fails with -EINVAL unless both levels
 * are Kerberos's. */
RPCRDMA_API int rpcrdma_request_protect_callbacks(rpcrdma_request* request, rpcrdma_security level, const void* handle,
                                                  size_t size);

#ifdef __cplusplus
}
#endif

#endif
