/* libtirpc's XDR streams over the C API's readers and pieces, for routines such as rpcgen writes.
 *
 * `eligible` names the DDP-eligible items of the structure at `value`, as binding.h does: by the offsets of their
 * pointers, in their order on the wire. The array is copied. End each stream with xdr_destroy(). */
#ifndef RPCRDMA_XDR_H
#define RPCRDMA_XDR_H

#include <rpcrdma/message.h>

#include <rpc/rpc.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Makes a stream that decodes what the reader has not passed. It holds what it reads. With no `eligible`, `value` may
 * be NULL, and any opaque or string may come from a Read chunk. */
RPCRDMA_API int rpcrdma_xdr_decoder(rpcrdma_reader reader, const void* value, const size_t* eligible, size_t count,
                                    XDR** made);
/* Fails with RPCRDMA_GARBAGE_ARGUMENTS if the stream has failed, or a Read chunk is left, as rpcrdma_read_end() does.
 */
RPCRDMA_API int rpcrdma_xdr_end(XDR* decoder);

/* Makes a stream that encodes. It borrows the data of the eligible items, and copies all else. */
RPCRDMA_API int rpcrdma_xdr_encoder(const void* value, const size_t* eligible, size_t count, XDR** made);
/* Gets what has been encoded, for a call or a reply. The array lasts until the stream is next used. Once that call or
 * reply has been given, the stream may be destroyed. */
RPCRDMA_API int rpcrdma_xdr_pieces(XDR* encoder, const rpcrdma_piece** pieces, size_t* count);

#ifdef __cplusplus
}
#endif

#endif
