#include <rpcrdma/client.h>
#include <rpcrdma/server.h>

#include <arpa/inet.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PROGRAM = 0x20000001, READ_ZEROS = 1, MEBIBYTE = 1 << 20 };

static void check(int error) {
    if (error == 0) { return; }
    fprintf(stderr, "%s\n", rpcrdma_strerror(error));
    exit(1);
}

static void serve(rpcrdma_request* call, void* pool) {
    rpcrdma_reader arguments = rpcrdma_request_arguments(call);
    uint32_t count = 0;
    rpcrdma_bytes data;
    int error = rpcrdma_request_procedure(call) == READ_ZEROS ? 0 : RPCRDMA_PROCEDURE_UNAVAILABLE;
    if (error == 0) { error = rpcrdma_read_u32(&arguments, &count); }
    if (error == 0) { error = rpcrdma_pool_take(pool, count < MEBIBYTE ? count : MEBIBYTE, &data); }
    if (error != 0) {
        rpcrdma_request_fail(call, error);
        return;
    }
    memset(data.data, 0, data.size);
    uint32_t length = htonl((uint32_t)data.size);
    const rpcrdma_piece results[] = {{{&length, sizeof length, NULL}, RPCRDMA_ENCODED}, {data, RPCRDMA_ITEM}};
    rpcrdma_request_reply(call, results, 2); /* Now or later, from any thread. */
    rpcrdma_bytes_release(data);
}

static void on_reply(int error, const rpcrdma_reply* reply, void* done) {
    check(error);
    rpcrdma_reader results = rpcrdma_reply_results(reply);
    rpcrdma_bytes data;
    check(rpcrdma_read_item(&results, &data));
    printf("read %zu bytes\n", data.size);
    *(bool*)done = true;
}

int main(void) {
    rpcrdma_loop* loop;
    rpcrdma_pool* pool;
    rpcrdma_server* server;
    uint16_t port;
    check(rpcrdma_loop_new(&loop));
    check(rpcrdma_pool_new(256 * MEBIBYTE, 16 * MEBIBYTE, &pool));
    check(rpcrdma_server_new(&loop, 1, NULL, &server));
    check(rpcrdma_server_serve(server, PROGRAM, 1, serve, pool));
    check(rpcrdma_server_listen(server, "iwarp://127.0.0.1:0", &port));

    char url[32];
    snprintf(url, sizeof url, "iwarp://127.0.0.1:%u", port);
    rpcrdma_client* client;
    rpcrdma_call_options* options;
    check(rpcrdma_client_new(loop, url, PROGRAM, 1, NULL, &client));
    check(rpcrdma_call_options_new(&options));
    check(rpcrdma_call_options_set_result(options, 0, (rpcrdma_bytes){.size = MEBIBYTE}));
    uint32_t count = htonl(MEBIBYTE);
    const rpcrdma_piece arguments = {{&count, sizeof count, NULL}, RPCRDMA_ENCODED};
    bool done = false;
    check(rpcrdma_client_call(client, READ_ZEROS, &arguments, 1, options, on_reply, &done));

    struct pollfd work = {.fd = rpcrdma_loop_fd(loop), .events = POLLIN};
    while (!done && poll(&work, 1, -1) >= 0) { check(rpcrdma_loop_run(loop, 0)); }

    rpcrdma_call_options_free(options);
    rpcrdma_client_free(client);
    rpcrdma_server_free(server);
    rpcrdma_loop_free(loop);
    rpcrdma_pool_free(pool);
}
