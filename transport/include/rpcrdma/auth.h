/* The C API's AUTH_SYS (RFC 5531, appendix A), and acting as the caller that it names. */
#ifndef RPCRDMA_AUTH_H
#define RPCRDMA_AUTH_H

#include <rpcrdma/message.h>

#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { RPCRDMA_AUTH_SYS = 1, RPCRDMA_MAX_AUTH_BYTES = 400 };

/* Who the caller says it is. Nothing proves it. */
typedef struct {
    uint32_t stamp;
    char machine_name[256]; /* It ends with a NUL. */
    uint32_t uid;
    uint32_t gid;
    uint32_t group_count;
    uint32_t groups[16];
} rpcrdma_auth_sys;

/* Fails with RPCRDMA_AUTH_ERROR for another flavor, or a malformed body. */
RPCRDMA_API int rpcrdma_auth_sys_decode(rpcrdma_auth credential, rpcrdma_auth_sys* made);
/* Makes a credential whose body is at `room`. */
RPCRDMA_API int rpcrdma_auth_sys_encode(const rpcrdma_auth_sys* identity, char room[RPCRDMA_MAX_AUTH_BYTES],
                                        rpcrdma_auth* made);

/* While it lives, the file system calls of this thread, and of no other, have one user's rights and quotas. Never make
 * one on a thread that runs a loop: the kernel refuses RDMA commands from a thread whose credentials have changed. A
 * libtirpc dispatcher runs none. It squashes nobody, so map a client's root first. */
typedef struct rpcrdma_impersonation rpcrdma_impersonation;

/* Fails with RPCRDMA_IDENTITY_REFUSED, and the thread then has its own rights. */
RPCRDMA_API int rpcrdma_impersonation_new(const rpcrdma_auth_sys* caller, rpcrdma_impersonation** made);
/* Call this on the same thread. It leaves `errno` alone. */
RPCRDMA_API void rpcrdma_impersonation_free(rpcrdma_impersonation* acting);

/* These replace seteuid(), setegid() and setgroups() in a dispatcher. They change this thread alone, where the C
 * library's change every thread, which ends each connection on `verbs`. As those do, they return 0, or -1 and errno. */
RPCRDMA_API int rpcrdma_thread_seteuid(uid_t uid);
RPCRDMA_API int rpcrdma_thread_setegid(gid_t gid);
RPCRDMA_API int rpcrdma_thread_setgroups(size_t count, const gid_t* groups);

#ifdef __cplusplus
}
#endif

#endif
