/* The C API's rpcbind (RFC 1833). All of it blocks, for a limited time. `tcp` has the netids "tcp" and "tcp6", and
 * the other transports "rdma" and "rdma6". */
#ifndef RPCRDMA_RPCBIND_H
#define RPCRDMA_RPCBIND_H

#include <rpcrdma/common.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Entries in this host's rpcbind. It is for one thread at a time. */
typedef struct rpcrdma_registration rpcrdma_registration;

RPCRDMA_API int rpcrdma_registration_new(rpcrdma_registration** made);
/* Withdraws its entries, unless another server has taken them over. */
RPCRDMA_API void rpcrdma_registration_free(rpcrdma_registration* registration);
/* Registers a URL at which this process listens, such as "rdma://[::]:20049". The program's entries for other netids
 * stay, so it may go beside libtirpc's own. Fails with RPCRDMA_RPCBIND_UNREACHABLE, or with RPCRDMA_RPCBIND_REFUSED if
 * another server has that netid. */
RPCRDMA_API int rpcrdma_registration_add(rpcrdma_registration* registration, uint32_t program, uint32_t version,
                                         const char* url);

/* Asks the rpcbind of the URL's host for the port of that program on the URL's transport. Fails with
 * RPCRDMA_HOST_NOT_FOUND, RPCRDMA_RPCBIND_UNREACHABLE or RPCRDMA_NOT_REGISTERED. */
RPCRDMA_API int rpcrdma_rpcbind_look_up(const char* url, uint32_t program, uint32_t version, uint32_t timeout_ms,
                                        uint16_t* port);

#ifdef __cplusplus
}
#endif

#endif
