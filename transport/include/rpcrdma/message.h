/* The C API's memory, and the encoded XDR that lies in it. All of this is safe on any thread. */
#ifndef RPCRDMA_MESSAGE_H
#define RPCRDMA_MESSAGE_H

#include <rpcrdma/common.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A slice of memory. With an owner it is counted, and the library takes a reference of its own for as long as it needs
 * the memory, which must not change meanwhile. With none it is borrowed: a reply copies it at once, and a call uses it
 * until it has ended. Moving `data` and `size` within a slice keeps its reference. */
typedef struct {
    void* data;
    size_t size;
    struct rpcrdma_storage* owner;
} rpcrdma_bytes;

/* These take and drop one reference. Both do nothing to borrowed memory. */
RPCRDMA_API void rpcrdma_bytes_retain(rpcrdma_bytes bytes);
RPCRDMA_API void rpcrdma_bytes_release(rpcrdma_bytes bytes);

/* Lends blocks that devices use with no copy and no further registration. Blocks may outlive it. */
typedef struct rpcrdma_pool rpcrdma_pool;

/* The pool maps at most `max_bytes`, and keeps at most `max_idle_bytes` of that when it is not on loan. */
RPCRDMA_API int rpcrdma_pool_new(size_t max_bytes, size_t max_idle_bytes, rpcrdma_pool** made);
RPCRDMA_API void rpcrdma_pool_free(rpcrdma_pool* pool);
/* Makes one reference to `size` bytes, which hold whatever their last user left. Fails with -ENOMEM at the limit. */
RPCRDMA_API int rpcrdma_pool_take(rpcrdma_pool* pool, size_t size, rpcrdma_bytes* made);

/* Long-lived memory of yours, such as a page cache. A device registers all of it, once. If it is only sent from, it may
 * be read-only. */
typedef struct rpcrdma_arena rpcrdma_arena;

/* The memory must stay mapped until `on_release` runs, which it does, on any thread, once the arena has been freed and
 * every slice has gone. `on_release` may be NULL. After an error it does not run. */
RPCRDMA_API int rpcrdma_arena_new(void* memory, size_t size, void (*on_release)(void* user), void* user,
                                  rpcrdma_arena** made);
RPCRDMA_API void rpcrdma_arena_free(rpcrdma_arena* arena);
/* Makes one reference to a part of it. `on_return` may be NULL; it runs, on any thread, when nothing refers to that
 * part any more. Fails with -EINVAL unless the part lies inside. */
RPCRDMA_API int rpcrdma_arena_slice(rpcrdma_arena* arena, size_t offset, size_t size, void (*on_return)(void* user),
                                    void* user, rpcrdma_bytes* made);

/* Arguments and results go out as a list of pieces, which together are a whole number of words. */
typedef enum {
    RPCRDMA_ENCODED, /* XDR, which goes as it is. */
    /* The data of a DDP-eligible opaque or string (RFC 8166, section 3.4.2), which may travel in a chunk of its own.
     * Its length word comes before it, and the library adds its pad. In a reply each takes the next Write chunk, even
     * if it is empty. */
    RPCRDMA_ITEM,
    RPCRDMA_ITEM_CONTINUED, /* More of the item before it, such as its next page. */
    /* A whole DDP-eligible opaque, with its length word and its pad, that rpcrdma_request_read_file() has taken from a
     * file. It goes into one reply. `bytes.size` is the length of its data, and `bytes.data` is NULL. */
    RPCRDMA_FILE_ITEM
} rpcrdma_piece_kind;

typedef struct {
    rpcrdma_bytes bytes;
    rpcrdma_piece_kind kind;
} rpcrdma_piece;

/* Arguments and results come in as a stream of XDR, out of which the data and pads of some items have been taken.
 * A reader goes through one, and lasts as long as that does. Slices from it are not retained: retain one to keep it. */
typedef struct {
    const struct rpcrdma_message* message;
    size_t offset; /* The position in the stream. A decoder of your own may move it forward. */
    size_t items;  /* How many placed items have been passed. */
} rpcrdma_reader;

/* Returns what is left of the stream. */
RPCRDMA_API rpcrdma_bytes rpcrdma_reader_stream(const rpcrdma_reader* reader);
/* These fail with RPCRDMA_GARBAGE_ARGUMENTS, and then leave the reader where it was. */
RPCRDMA_API int rpcrdma_read_u32(rpcrdma_reader* reader, uint32_t* value);
/* Reads the length word and the data of a DDP-eligible opaque or string, however it travelled. A result that has a
 * buffer from rpcrdma_call_options_set_result() is in that buffer afterwards. */
RPCRDMA_API int rpcrdma_read_item(rpcrdma_reader* reader, rpcrdma_bytes* data);
/* Works likewise, but leaves a chunk in the pieces that a scatterer chose, where the function above would copy it.
 * `count` says how many fit at `pieces`, and gets their number. With too few it fails with -ENOBUFS. */
RPCRDMA_API int rpcrdma_read_pieces(rpcrdma_reader* reader, rpcrdma_bytes* pieces, size_t* count);
/* Fails if a Read chunk is left, whose data is then not eligible. Refuse such a call (RFC 8166, section 6.1). */
RPCRDMA_API int rpcrdma_read_end(const rpcrdma_reader* reader);

/* A credential or a verifier, of at most 400 bytes. The library does not look inside. */
typedef struct {
    uint32_t flavor;
    const void* body;
    size_t size;
} rpcrdma_auth;

#ifdef __cplusplus
}
#endif

#endif
