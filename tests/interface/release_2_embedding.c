/* Frozen: what release 2 adds to the C API for other people's servers. */

#define _DEFAULT_SOURCE /* NOLINT(bugprone-reserved-identifier): libtirpc's headers need it. */

#include "expect.h"

#include <rpcrdma/auth.h>
#include <rpcrdma/client.h>
#include <rpcrdma/rpcbind.h>
#include <rpcrdma/server.h>
#include <rpcrdma/svc.h>
#include <rpcrdma/xdr.h>

#include <errno.h>
#include <string.h>
#include <unistd.h>

_Static_assert(RPCRDMA_RPCBIND_UNREACHABLE == 35 && RPCRDMA_RPCBIND_REFUSED == 36 && RPCRDMA_NOT_REGISTERED == 37 &&
                   RPCRDMA_NOT_A_LISTENER == 41 && RPCRDMA_IDENTITY_REFUSED == 43 && RPCRDMA_REPLY_TOO_LARGE == 170 &&
                   RPCRDMA_AUTH_SYS == 1 && RPCRDMA_MAX_AUTH_BYTES == 400,
               "constants");

enum { NFS = 100003, READLINK = 5, OWN = 7, ECHO = 1, HOLD = 2, SIZE = 9001, PAGE = 4096, PENDING = 9999 };

typedef struct {
    u_int before;
    u_int size;
    char* data;
} blob;
static const size_t blob_items[] = {offsetof(blob, data)};

static bool_t xdr_blob(XDR* stream, blob* value) {
    return xdr_u_int(stream, &value->before) && xdr_bytes(stream, &value->data, &value->size, SIZE);
}

static rpcrdma_loop* loop;
static rpcrdma_server* server;
static rpcrdma_pool* pool;
static rpcrdma_request* held;
static char text[SIZE];
static int state;
static int delivered = PENDING;
static int backchannel = PENDING;

static void note(int error, void* place) { *(int*)place = error; }
static void note_reply(int error, const rpcrdma_reply* reply, void* place) {
    (void)reply;
    note(error, place);
}
static void release_state(void* data) { *(int*)data = -1; }
static int wait_for(const int* place) {
    while (*place == PENDING) { EXPECT(rpcrdma_loop_run(loop, -1) == 0); }
    return *place;
}
static bool is_proxy(const char* host, void* user) { return strcmp(host, user) == 0; }

static size_t scatter(const rpcrdma_chunk* chunk, rpcrdma_bytes* pieces, size_t room, void* user) {
    EXPECT(chunk->program == OWN && chunk->version == 1 && chunk->procedure == ECHO && chunk->arguments.size == 8);
    EXPECT(chunk->size == SIZE && chunk->credential.flavor == RPCRDMA_AUTH_SYS && chunk->peer_id == 1 && room >= 3);
    EXPECT(chunk->user_data == NULL && strcmp(rpcrdma_connection_transport(chunk->connection), "iwarp") == 0);
    for (int index = 0; index < 3; ++index) { EXPECT(rpcrdma_pool_take(user, PAGE, &pieces[index]) == 0); }
    return 3;
}

static void look_at_caller(rpcrdma_request* request) {
    struct sockaddr_storage end;
    const rpcrdma_connection* connection = rpcrdma_request_connection(request);
    EXPECT(rpcrdma_connection_local_address(connection, &end) == sizeof(struct sockaddr_in));
    EXPECT(rpcrdma_connection_remote_address(connection, &end) == sizeof(struct sockaddr_in));
    EXPECT(ntohs(((struct sockaddr_in*)&end)->sin_port) == rpcrdma_connection_remote_port(connection));

    rpcrdma_auth_sys caller;
    EXPECT(rpcrdma_auth_sys_decode(rpcrdma_request_credential(request), &caller) == 0);
    EXPECT(caller.uid == 12 && caller.group_count == 2 && caller.groups[1] == 6 &&
           strcmp(caller.machine_name, "here") == 0);
    EXPECT(rpcrdma_auth_sys_decode(rpcrdma_request_verifier(request), &caller) == RPCRDMA_AUTH_ERROR);

    EXPECT(rpcrdma_server_loop_of(server, request) == loop && rpcrdma_request_user_data(request) == NULL);
    EXPECT(rpcrdma_request_set_user_data(request, &state, release_state) == 0);
    EXPECT(rpcrdma_request_set_user_data(request, &state, release_state) == -EINVAL && state == 0);

    rpcrdma_peer* peer = NULL;
    EXPECT(rpcrdma_request_peer(request, &peer) == 0 && rpcrdma_peer_backchannel_error(peer) == 0);
    EXPECT(rpcrdma_peer_on_backchannel_down(peer, note, &backchannel) == 0);
    rpcrdma_peer_free(peer);
}

static void echo(rpcrdma_request* request) {
    rpcrdma_reader reader = rpcrdma_request_arguments(request);
    rpcrdma_bytes pages[3];
    uint32_t word = 0;
    size_t count = 2;
    EXPECT(rpcrdma_read_u32(&reader, &word) == 0 && rpcrdma_read_pieces(&reader, pages, &count) == -ENOBUFS &&
           count == 3);
    EXPECT(rpcrdma_read_pieces(&reader, pages, &count) == 0 && pages[2].size == SIZE - 2 * PAGE &&
           rpcrdma_read_end(&reader) == 0);

    XDR* stream = NULL;
    blob value = {0, 0, NULL};
    EXPECT(rpcrdma_xdr_decoder(rpcrdma_request_arguments(request), NULL, NULL, 0, &stream) == 0);
    EXPECT(xdr_blob(stream, &value) && rpcrdma_xdr_end(stream) == 0);
    xdr_destroy(stream);

    const rpcrdma_piece* pieces = NULL;
    rpcrdma_saved_reply* saved = NULL;
    EXPECT(rpcrdma_xdr_encoder(&value, blob_items, 1, &stream) == 0 && xdr_blob(stream, &value));
    EXPECT(rpcrdma_xdr_end(stream) == -EINVAL && rpcrdma_xdr_pieces(stream, &pieces, &count) == 0);
    EXPECT(rpcrdma_saved_reply_new(pieces, count, &saved) == 0);
    xdr_destroy(stream);
    free(value.data);
    EXPECT(rpcrdma_request_on_delivery(request, note, &delivered) == 0 &&
           rpcrdma_request_reply_saved(request, saved) == 0);
    rpcrdma_saved_reply_free(saved);
}

static void serve(rpcrdma_request* request, void* user) {
    (void)user;
    if (rpcrdma_request_program(request) == NFS) {
        const rpcrdma_bytes results = {"\0\0\0\0\0\0\0\0\0\0\0\4link", 16, NULL};
        rpcrdma_saved_reply* saved = NULL;
        EXPECT(rpcrdma_request_user_data(request) == &state && rpcrdma_request_check_nfs_chunks(request) == 0);
        EXPECT(rpcrdma_saved_reply_new_nfs(request, results, &saved) == 0 &&
               rpcrdma_request_reply_nfs(request, results) == 0);
        rpcrdma_saved_reply_free(saved);
    } else if (rpcrdma_request_procedure(request) == HOLD) {
        held = request;
    } else {
        look_at_caller(request);
        echo(request);
    }
}

static void check_echo(int error, const rpcrdma_reply* reply, void* place) {
    XDR* stream = NULL;
    blob value = {0, 0, NULL};
    EXPECT(error == 0 && rpcrdma_xdr_decoder(rpcrdma_reply_results(reply), &value, blob_items, 1, &stream) == 0);
    EXPECT(xdr_blob(stream, &value) && value.before == 5 && value.size == SIZE && memcmp(value.data, text, SIZE) == 0);
    xdr_destroy(stream);
    free(value.data);
    note(error, place);
}

static void check_link(int error, const rpcrdma_reply* reply, void* place) {
    rpcrdma_reader reader = rpcrdma_reply_results(reply);
    EXPECT(error == 0 && rpcrdma_reader_stream(&reader).size == 12);
    note(error, place);
}

static void make_calls(rpcrdma_client* client) {
    const rpcrdma_auth_sys identity = {
        .machine_name = "here", .uid = 12, .gid = 34, .group_count = 2, .groups = {5, 6}};
    char room[RPCRDMA_MAX_AUTH_BYTES];
    rpcrdma_auth credential;
    rpcrdma_call_options* options = NULL;
    EXPECT(rpcrdma_auth_sys_encode(&identity, room, &credential) == 0 && rpcrdma_call_options_new(&options) == 0);
    EXPECT(rpcrdma_call_options_set_auth(options, credential, (rpcrdma_auth){0, NULL, 0}) == 0);
    EXPECT(rpcrdma_call_options_set_result(options, 0, (rpcrdma_bytes){.size = SIZE}) == 0);

    for (int index = 0; index < SIZE; ++index) { text[index] = (char)(index % 101); }
    blob value = {5, SIZE, text};
    XDR* stream = NULL;
    const rpcrdma_piece* pieces = NULL;
    size_t count = 0;
    int ending = PENDING;
    EXPECT(rpcrdma_xdr_encoder(&value, blob_items, 1, &stream) == 0 && xdr_blob(stream, &value));
    EXPECT(rpcrdma_xdr_pieces(stream, &pieces, &count) == 0 && count == 2 && pieces[1].bytes.data == text);
    EXPECT(rpcrdma_client_call(client, ECHO, pieces, count, options, check_echo, &ending) == 0);
    xdr_destroy(stream);
    EXPECT(wait_for(&ending) == 0 && wait_for(&delivered) == 0);

    ending = PENDING;
    EXPECT(rpcrdma_call_options_set(options, RPCRDMA_CALL_PROGRAM, NFS) == 0 &&
           rpcrdma_call_options_set(options, RPCRDMA_CALL_VERSION, 3) == 0);
    EXPECT(rpcrdma_client_call(client, READLINK, NULL, 0, options, check_link, &ending) == 0 && wait_for(&ending) == 0);
    rpcrdma_call_options_free(options);

    uint64_t call = 0;
    ending = PENDING;
    EXPECT(rpcrdma_client_start(client, HOLD, NULL, 0, NULL, note_reply, &ending, &call) == 0);
    while (held == NULL) { EXPECT(rpcrdma_loop_run(loop, -1) == 0); }
    EXPECT(rpcrdma_client_cancel(client, call, false) == 0 && rpcrdma_loop_run(loop, 0) == 0 && ending == PENDING);
    EXPECT(rpcrdma_client_cancel(client, call, true) == 0 && wait_for(&ending) == -ECANCELED);
    EXPECT(rpcrdma_client_cancel(client, call, true) == -ENOENT);
}

/* Returns a socket that listens on loopback. */
static int listen_somewhere(char url[32]) {
    const int made = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in local = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof local;
    EXPECT(bind(made, (struct sockaddr*)&local, size) == 0 && listen(made, 8) == 0);
    EXPECT(getsockname(made, (struct sockaddr*)&local, &size) == 0);
    snprintf(url, 32, "iwarp://127.0.0.1:%u", ntohs(local.sin_port));
    return made;
}

static void use_credentials(void) {
    const rpcrdma_auth_sys caller = {.uid = 1234, .gid = 56};
    rpcrdma_impersonation* acting = NULL;
    const int error = rpcrdma_impersonation_new(&caller, &acting);
    EXPECT(error == 0 || error == RPCRDMA_IDENTITY_REFUSED);
    rpcrdma_impersonation_free(acting);
    EXPECT(rpcrdma_thread_seteuid(geteuid()) == 0 && rpcrdma_thread_setegid(getegid()) == 0);
    EXPECT(rpcrdma_thread_seteuid((uid_t)-1) == -1 && errno == EINVAL);
    EXPECT(rpcrdma_thread_setgroups(0, NULL) == 0 ? getgroups(0, NULL) == 0 : errno == EPERM);
}

/* These stop short of this host's rpcbind. */
static void use_rpcbind(void) {
    rpcrdma_registration* registration = NULL;
    uint16_t port = 0;
    EXPECT(rpcrdma_registration_new(&registration) == 0);
    EXPECT(rpcrdma_registration_add(registration, OWN, 1, "rdma://") == RPCRDMA_BAD_ADDRESS);
    EXPECT(rpcrdma_rpcbind_look_up("rdma://", OWN, 1, 1000, &port) == RPCRDMA_BAD_ADDRESS);
    rpcrdma_registration_free(registration);
}

int main(void) {
    char url[32];
    const int listening = listen_somewhere(url);
    rpcrdma_options* options = NULL;
    rpcrdma_client* client = NULL;
    EXPECT(rpcrdma_loop_new(&loop) == 0 && rpcrdma_pool_new(1 << 24, 0, &pool) == 0 &&
           rpcrdma_options_new(&options) == 0);
    EXPECT(rpcrdma_options_set_scatterer(options, scatter, pool) == 0 &&
           rpcrdma_options_set_proxies(options, is_proxy, "::1") == 0);
    EXPECT(rpcrdma_server_new(&loop, 1, options, &server) == 0 &&
           rpcrdma_server_serve_others(server, serve, NULL) == 0);
    EXPECT(rpcrdma_server_listen_on(server, -1, "tcp") == RPCRDMA_NOT_A_LISTENER);
    EXPECT(rpcrdma_server_listen_on(server, listening, "udp") == -EINVAL &&
           rpcrdma_server_listen_on(server, listening, "iwarp") == 0);
    EXPECT(rpcrdma_client_new(loop, url, OWN, 1, NULL, &client) == 0);
    make_calls(client);
    rpcrdma_client_free(client);
    EXPECT(wait_for(&backchannel) == RPCRDMA_CONNECTION_LOST && state == 0);
    rpcrdma_request_drop(held);
    EXPECT(state == -1);
    rpcrdma_server_free(server);
    rpcrdma_loop_free(loop);
    rpcrdma_pool_free(pool);

    char* statistics = NULL;
    EXPECT(rpcrdma_bind_cached(options, OWN, 1, ECHO) == 0);
    SVCXPRT* transport = rpcrdma_svc_create_on(listening, "tcp", options);
    EXPECT(transport != NULL && rpcrdma_svc_statistics(transport, RPCRDMA_JSON, &statistics) == 0 &&
           statistics[0] == '{');
    free(statistics);
    svc_destroy(transport);
    rpcrdma_options_free(options);
    close(listening);

    use_credentials();
    use_rpcbind();
    return 0;
}
