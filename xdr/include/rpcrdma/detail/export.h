#ifndef RPCRDMA_DETAIL_EXPORT_H
#define RPCRDMA_DETAIL_EXPORT_H

/* Marks what the shared library exports. Everything else in it is hidden. */
#define RPCRDMA_API __attribute__((visibility("default")))

#endif
