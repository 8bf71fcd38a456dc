/* Bindings for the libtirpc API: which items of a procedure are DDP-eligible, and how large its results can be
 * (RFC 8166, section 6). Client and server take the same bindings. None is needed. Without one a client offers a Reply
 * chunk of RPCRDMA_OPT_CLNT_REPLY_BYTES. A server knows those of NFS. In another program it uses no Write chunk, and
 * takes any opaque or string from a Read chunk unless some argument of that program and version is bound.
 *
 * An item is named by the offset of its pointer in the structure that xdr_*() is given, such as
 * `offsetof(READ3res, READ3res_u.resok.data.data_val)`. Name items in their order on the wire, at most 4 each way.
 */
#ifndef RPCRDMA_BINDING_H
#define RPCRDMA_BINDING_H

#include <rpcrdma/common.h>

#ifdef __cplusplus
extern "C" {
#endif

/* These two fail with -EINVAL for a fifth item. */
RPCRDMA_API int rpcrdma_bind_argument(rpcrdma_options* options, uint32_t program, uint32_t version, uint32_t procedure,
                                      size_t offset);
RPCRDMA_API int rpcrdma_bind_result(rpcrdma_options* options, uint32_t program, uint32_t version, uint32_t procedure,
                                    size_t offset);

/* Returns the most that the encoded results of a call can hold, less the data of the bound items, and sets the most
 * data of each of those. `item_bytes` starts as zeros. */
typedef uint32_t (*rpcrdma_bound)(const void* arguments, uint32_t item_bytes[4]);

/* Sets the reply bound. Only a client uses it, and offers Write chunks only with one. */
RPCRDMA_API int rpcrdma_bind_bound(rpcrdma_options* options, uint32_t program, uint32_t version, uint32_t procedure,
                                   rpcrdma_bound bound);

/* Names a procedure that must not run twice. A server gives a retransmitted call to it the cached reply. Those of NFS
 * need no naming. */
RPCRDMA_API int rpcrdma_bind_cached(rpcrdma_options* options, uint32_t program, uint32_t version, uint32_t procedure);

#ifdef __cplusplus
}
#endif

#endif
