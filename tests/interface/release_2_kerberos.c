/* Frozen: what release 2 adds to the C API for Kerberos. It runs under with-kdc. */

#include "expect.h"

#include <rpcrdma/client.h>
#include <rpcrdma/security.h>
#include <rpcrdma/server.h>

#include <errno.h>
#include <string.h>
#include <unistd.h>

_Static_assert(RPCRDMA_KERBEROS_LEFT_OUT == 67 && RPCRDMA_KERBEROS_FAILED == 68 && RPCRDMA_NO_TICKET == 69 &&
                   RPCRDMA_NO_KDC == 70 && RPCRDMA_UNKNOWN_SERVICE == 71 && RPCRDMA_WRONG_KEY == 72 &&
                   RPCRDMA_CLOCK_SKEW == 73 && RPCRDMA_BAD_KEYTAB == 74 && RPCRDMA_FORGED_REPLY == 108,
               "errors");
_Static_assert(RPCRDMA_SEC_NONE == 0 && RPCRDMA_SEC_SYS == 1 && RPCRDMA_SEC_KRB5 == 2 && RPCRDMA_SEC_KRB5I == 3 &&
                   RPCRDMA_SEC_KRB5P == 4 && RPCRDMA_OPT_WEAKEST_CALLBACK == 111 && RPCRDMA_OPT_MAX_CONTEXTS == 210 &&
                   RPCRDMA_OPT_MAX_CONTEXT_LIFETIME_S == 211,
               "constants");

enum { program = 0x20049003, pending = -9999 };

static void keep(rpcrdma_request* request, void* place) { *(rpcrdma_request**)place = request; }
static void note_reply(int error, const rpcrdma_reply* reply, void* place) {
    (void)reply;
    *(int*)place = error;
}
static void note_end(int error, void* place) { *(int*)place = error; }
static int wait_for(rpcrdma_loop* loop, int* outcome) {
    while (*outcome == pending) { EXPECT(rpcrdma_loop_run(loop, -1) == 0); }
    const int error = *outcome;
    *outcome = pending;
    return error;
}

static void serve_callback(rpcrdma_request* request, void* user) {
    (void)user;
    EXPECT(rpcrdma_request_security(request) == RPCRDMA_SEC_KRB5I);
    EXPECT(strncmp(rpcrdma_request_principal(request), "nfs/localhost@", 14) == 0);
    EXPECT(rpcrdma_request_reply(request, NULL, 0) == 0);
}

static void act_as_ourselves(void) {
    gid_t groups[256];
    const int count = getgroups(256, groups);
    EXPECT(count >= 0);
    const rpcrdma_local_user user = {
        .uid = geteuid(), .gid = getegid(), .group_count = (size_t)count, .groups = groups};
    rpcrdma_impersonation* acting = NULL;
    const int error = rpcrdma_impersonation_new_user(&user, &acting);
    EXPECT(error == 0 || (error == RPCRDMA_IDENTITY_REFUSED && geteuid() != 0));
    rpcrdma_impersonation_free(acting);
}

int main(void) {
    rpcrdma_loop* loop = NULL;
    rpcrdma_options* options = NULL;
    rpcrdma_server* server = NULL;
    rpcrdma_client* client = NULL;
    rpcrdma_request* request = NULL;
    rpcrdma_peer* peer = NULL;
    rpcrdma_local_user user;
    char url[64];
    uint16_t port = 0;
    size_t size = 1;
    int outcome = pending;

    EXPECT(chdir(getenv("KDC_FOLDER")) == 0 && rpcrdma_loop_new(&loop) == 0 && rpcrdma_options_new(&options) == 0);
    EXPECT(rpcrdma_options_accept_security(options, RPCRDMA_SEC_KRB5P) == 0);
    EXPECT(rpcrdma_options_set(options, RPCRDMA_OPT_MAX_CONTEXTS, 10) == 0);
    EXPECT(rpcrdma_options_set(options, RPCRDMA_OPT_MAX_CONTEXT_LIFETIME_S, 3600) == 0);
    EXPECT(rpcrdma_options_set_keytab(options, "missing") == 0);
    EXPECT(rpcrdma_server_new(&loop, 1, options, &server) == RPCRDMA_BAD_KEYTAB);
    EXPECT(rpcrdma_options_set_keytab(options, "service.keytab") == 0);
    EXPECT(rpcrdma_server_new(&loop, 1, options, &server) == 0);
    EXPECT(rpcrdma_server_serve(server, program, 1, keep, (void*)&request) == 0);
    EXPECT(rpcrdma_server_listen(server, "iwarp://127.0.0.1:0", &port) == 0);

    snprintf(url, sizeof url, "iwarp://127.0.0.1:%u", port);
    EXPECT(rpcrdma_options_set_security(options, RPCRDMA_SEC_SYS, NULL) == -EINVAL);
    EXPECT(rpcrdma_options_set_security(options, RPCRDMA_SEC_KRB5P, "nfs@localhost") == 0);
    EXPECT(rpcrdma_options_set(options, RPCRDMA_OPT_WEAKEST_CALLBACK, RPCRDMA_SEC_KRB5) == 0);
    EXPECT(rpcrdma_client_new(loop, url, program, 1, options, &client) == 0);
    EXPECT(rpcrdma_client_serve(client, program, 1, serve_callback, NULL) == 0);
    rpcrdma_client_context_handle(client, &size);
    EXPECT(size == 0);

    EXPECT(rpcrdma_client_call(client, 1, NULL, 0, NULL, note_reply, &outcome) == 0);
    while (request == NULL) { EXPECT(rpcrdma_loop_run(loop, -1) == 0 && outcome == pending); }
    EXPECT(rpcrdma_request_security(request) == RPCRDMA_SEC_KRB5P);
    EXPECT(strcmp(rpcrdma_request_principal(request), "ada@LAB.TEST") == 0);
    EXPECT(!rpcrdma_request_local_user(request, &user) || user.group_count > 0);

    EXPECT(rpcrdma_request_peer(request, &peer) == 0);
    EXPECT(rpcrdma_peer_call(peer, program, 1, 1, NULL, 0, NULL, note_reply, &outcome) == 0);
    EXPECT(wait_for(loop, &outcome) == RPCRDMA_AUTH_ERROR);
    const void* const handle = rpcrdma_client_context_handle(client, &size);
    EXPECT(size > 0 && rpcrdma_request_protect_callbacks(request, RPCRDMA_SEC_SYS, NULL, 0) == -EINVAL);
    EXPECT(rpcrdma_request_protect_callbacks(request, RPCRDMA_SEC_KRB5I, handle, size) == 0);
    EXPECT(rpcrdma_peer_call(peer, program, 1, 1, NULL, 0, NULL, note_reply, &outcome) == 0);
    EXPECT(wait_for(loop, &outcome) == 0);

    EXPECT(rpcrdma_request_reply(request, NULL, 0) == 0 && wait_for(loop, &outcome) == 0);
    EXPECT(rpcrdma_client_shutdown(client, note_end, &outcome) == 0 && wait_for(loop, &outcome) == 0);
    EXPECT(rpcrdma_client_connection(client) == NULL);

    rpcrdma_peer_free(peer);
    rpcrdma_client_free(client);
    rpcrdma_server_free(server);
    rpcrdma_options_free(options);
    rpcrdma_loop_free(loop);
    act_as_ourselves();
    return 0;
}
