/* Frozen: what release 2 adds to the C API. */

#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier): it asks for fileno(). */

#include "expect.h"

#include <rpcrdma/client.h>
#include <rpcrdma/server.h>

#include <errno.h>
#include <stdio.h>
#include <string.h>

_Static_assert(RPCRDMA_PROCESS_CHANGED == 40 && RPCRDMA_OUT_OF_MEMORY == 53 && RPCRDMA_POOL_EXHAUSTED == 63 &&
                   RPCRDMA_DESCRIPTORS_EXHAUSTED == 64 && RPCRDMA_THREADS_EXHAUSTED == 65,
               "errors");
_Static_assert(RPCRDMA_OPT_MAX_HELD_BYTES == RPCRDMA_OPT_REPLY_CACHE_LIFETIME_S + 1 &&
                   RPCRDMA_OPT_MAX_UNSENT_BYTES == RPCRDMA_OPT_MAX_HELD_BYTES + 1 &&
                   RPCRDMA_OPT_SHARED_RECEIVES == RPCRDMA_OPT_MAX_HELD_BYTES + 2 &&
                   RPCRDMA_OPT_MEASURE_LATENCY == RPCRDMA_OPT_MAX_HELD_BYTES + 3,
               "options");

static void keep(rpcrdma_request* request, void* place) { *(rpcrdma_request**)place = request; }
static void keep_with_room(rpcrdma_request* request, void* place) {
    EXPECT(rpcrdma_request_reserve(request, 1 << 20, keep, place) == 0);
}
static void note_error(int error, const rpcrdma_reply* reply, void* place) {
    (void)reply;
    *(int*)place = error;
}

static void reply_from_file(rpcrdma_request* request, int error, rpcrdma_piece piece, void* user) {
    (void)user;
    EXPECT(error == 0 && piece.kind == RPCRDMA_FILE_ITEM && piece.bytes.size == 100001 && piece.bytes.data == NULL);
    const rpcrdma_piece results[] = {{{"\0\0\0\7", 4, NULL}, RPCRDMA_ENCODED}, piece};
    EXPECT(rpcrdma_request_reply(request, results, 2) == 0);
    rpcrdma_bytes_release(piece.bytes);
}
static void serve_file(rpcrdma_request* request, void* file) {
    const rpcrdma_file_range range = {.descriptor = fileno(file), .offset = 2, .size = 1 << 20};
    rpcrdma_piece piece;
    EXPECT(rpcrdma_request_try_read_file(request, (rpcrdma_file_range){-1, 0, 1}, &piece) == -EBADF);
    EXPECT(rpcrdma_request_read_file(request, range, &piece) == 0 && piece.bytes.size == 100001);
    rpcrdma_bytes_release(piece.bytes);
    EXPECT(rpcrdma_request_async_read_file(request, range, reply_from_file, NULL) == 0);
}
static void check_file(int error, const rpcrdma_reply* reply, void* done) {
    EXPECT(error == 0);
    rpcrdma_reader results = rpcrdma_reply_results(reply);
    uint32_t word = 0;
    rpcrdma_bytes data;
    EXPECT(rpcrdma_read_u32(&results, &word) == 0 && word == 7 && rpcrdma_read_item(&results, &data) == 0);
    EXPECT(data.size == 100001 && memcmp((char*)data.data + 99997, " end", 4) == 0);
    *(int*)done = 1;
}

static void files(void) {
    FILE* file = tmpfile();
    rpcrdma_loop* loop = NULL;
    rpcrdma_server* server = NULL;
    rpcrdma_client* client = NULL;
    uint16_t port = 0;
    int done = 0;
    char url[32];
    EXPECT(file != NULL && fprintf(file, "%100003s", "end") == 100003 && fflush(file) == 0);
    EXPECT(rpcrdma_loop_new(&loop) == 0 && rpcrdma_server_new(&loop, 1, NULL, &server) == 0);
    EXPECT(rpcrdma_server_serve_others(server, serve_file, file) == 0);
    EXPECT(rpcrdma_server_listen(server, "tcp://127.0.0.1:0", &port) == 0);
    snprintf(url, sizeof url, "tcp://127.0.0.1:%u", port);
    EXPECT(rpcrdma_client_new(loop, url, 1, 1, NULL, &client) == 0);
    EXPECT(rpcrdma_client_call(client, 1, NULL, 0, NULL, check_file, &done) == 0);
    while (!done) { EXPECT(rpcrdma_loop_run(loop, -1) == 0); }
    rpcrdma_client_free(client);
    rpcrdma_server_free(server);
    rpcrdma_loop_free(loop);
    fclose(file);
}

int main(void) {
    files();
    EXPECT(strstr(rpcrdma_strerror(RPCRDMA_PROCESS_CHANGED), "fork") != NULL);
    EXPECT(strstr(rpcrdma_strerror(RPCRDMA_OUT_OF_MEMORY), "max_pool_bytes") == NULL);
    EXPECT(strstr(rpcrdma_strerror(RPCRDMA_POOL_EXHAUSTED), "max_pool_bytes") != NULL);
    EXPECT(strstr(rpcrdma_strerror(RPCRDMA_DESCRIPTORS_EXHAUSTED), "ulimit -n") != NULL);
    EXPECT(strstr(rpcrdma_strerror(RPCRDMA_THREADS_EXHAUSTED), "ulimit -u") != NULL);

    rpcrdma_loop* loop = NULL;
    rpcrdma_server* server = NULL;
    rpcrdma_client* client = NULL;
    rpcrdma_request* held = NULL;
    uint16_t port = 0;
    int ending = 0;
    char url[32];
    EXPECT(rpcrdma_loop_new(&loop) == 0 && rpcrdma_server_new(&loop, 1, NULL, &server) == 0);
    EXPECT(rpcrdma_server_serve_others(server, keep_with_room, (void*)&held) == 0);
    EXPECT(rpcrdma_server_listen(server, "iwarp://127.0.0.1:0", &port) == 0);
    snprintf(url, sizeof url, "iwarp://127.0.0.1:%u", port);
    EXPECT(rpcrdma_client_new(loop, url, 1, 1, NULL, &client) == 0);
    EXPECT(rpcrdma_client_call(client, 0, NULL, 0, NULL, note_error, &ending) == 0);
    while (held == NULL) { EXPECT(rpcrdma_loop_run(loop, -1) == 0 && ending == 0); }

    EXPECT(!rpcrdma_request_is_abandoned(held));
    rpcrdma_client_free(client);
    rpcrdma_server_free(server);
    rpcrdma_loop_free(loop);
    EXPECT(rpcrdma_request_is_abandoned(held));
    rpcrdma_request_drop(held);
    return 0;
}
