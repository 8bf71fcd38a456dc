/* Frozen: the C face and the libtirpc face of release 1. */

#include "expect.h"

#include <rpcrdma/client.h>
#include <rpcrdma/clnt.h>
#include <rpcrdma/server.h>
#include <rpcrdma/svc.h>

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#ifdef BOOST_VERSION
#error "the C face needs no Boost"
#endif

/* Programs that are built already have these numbers in them. */
_Static_assert(RPCRDMA_BAD_ADDRESS == 1 && RPCRDMA_HOST_NOT_FOUND == 20 && RPCRDMA_NO_DEVICE == 21 &&
                   RPCRDMA_ADDRESS_IN_USE == 24 && RPCRDMA_CONNECTION_REFUSED == 27 &&
                   RPCRDMA_MEMLOCK_EXHAUSTED == 50 && RPCRDMA_BACKLOG_FULL == 54 && RPCRDMA_CALL_TOO_LARGE == 56 &&
                   RPCRDMA_TIMED_OUT_UNSENT == 59 && RPCRDMA_CLOSED_UNSENT == 60 && RPCRDMA_AUTH_ERROR == 82 &&
                   RPCRDMA_PROGRAM_UNAVAILABLE == 83 && RPCRDMA_VERSION_UNAVAILABLE == 84 &&
                   RPCRDMA_PROCEDURE_UNAVAILABLE == 85 && RPCRDMA_GARBAGE_ARGUMENTS == 86 && RPCRDMA_TIMED_OUT == 100 &&
                   RPCRDMA_CONNECTION_LOST == 101 && RPCRDMA_CLOSED == 102 && RPCRDMA_CHUNK_ERROR == 103 &&
                   RPCRDMA_SYSTEM_ERROR == 104 && RPCRDMA_REPLIES_CUT == 141,
               "errors");
_Static_assert(RPCRDMA_LOG_DEBUG == 0 && RPCRDMA_LOG_INFO == 1 && RPCRDMA_LOG_WARNING == 2 && RPCRDMA_LOG_ERROR == 3 &&
                   RPCRDMA_JSON == 0 && RPCRDMA_PROMETHEUS == 1 && RPCRDMA_PROMETHEUS_CONNECTIONS == 2 &&
                   RPCRDMA_ENCODED == 0 && RPCRDMA_ITEM == 1 && RPCRDMA_ITEM_CONTINUED == 2,
               "levels, formats and kinds");
_Static_assert(sizeof(rpcrdma_bytes) == 3 * sizeof(void*) && sizeof(rpcrdma_piece) == 4 * sizeof(void*) &&
                   sizeof(rpcrdma_reader) == 3 * sizeof(void*) && sizeof(rpcrdma_auth) == 3 * sizeof(void*),
               "structures");

enum { PROGRAM = 0x20000001, CACHED = 0x20000002, BACK = 0x40000000, SIZE = 100001, PENDING = 9999 };
enum { ECHO = 1, FAIL, OLD, DENY, DROP, CALL_BACK };

struct setting {
    int name;
    int number;
    uint64_t value;
};

static const struct setting settings[] = {{RPCRDMA_OPT_CREDITS, 1, 32},
                                          {RPCRDMA_OPT_INLINE_SEND_BYTES, 2, 2048},
                                          {RPCRDMA_OPT_INLINE_RECEIVE_BYTES, 3, 2048},
                                          {RPCRDMA_OPT_MAX_INLINE_DATA, 4, 0},
                                          {RPCRDMA_OPT_MAX_MESSAGE_BYTES, 5, 4 << 20},
                                          {RPCRDMA_OPT_MAX_POOL_BYTES, 6, 64 << 20},
                                          {RPCRDMA_OPT_MAX_PINNED_BYTES, 7, 64 << 20},
                                          {RPCRDMA_OPT_REMOTE_INVALIDATION, 8, 1},
                                          {RPCRDMA_OPT_STRATEGY, 9, 0},
                                          {RPCRDMA_OPT_CRC, 10, 1},
                                          {RPCRDMA_OPT_BUSY_POLL_US, 11, 10},
                                          {RPCRDMA_OPT_CONNECT_TIMEOUT_MS, 12, 60000},
                                          {RPCRDMA_OPT_REVERSE_CREDITS, 13, 2},
                                          {RPCRDMA_OPT_STALL_TIMEOUT_MS, 14, 60000},
                                          {RPCRDMA_OPT_RECEIVE_BATCH, 15, 4},
                                          {RPCRDMA_OPT_CALL_TIMEOUT_MS, 100, 60000},
                                          {RPCRDMA_OPT_MAX_CALLS, 101, 100},
                                          {RPCRDMA_OPT_WRITE_PAD, 102, 1},
                                          {RPCRDMA_OPT_ALL_CHUNK_FORMS, 103, 0},
                                          {RPCRDMA_OPT_CONNECTIONS, 104, 1},
                                          {RPCRDMA_OPT_MAX_SENDS, 105, 2},
                                          {RPCRDMA_OPT_MIN_RECONNECT_DELAY_MS, 106, 1},
                                          {RPCRDMA_OPT_MAX_RECONNECT_DELAY_MS, 107, 10},
                                          {RPCRDMA_OPT_KEEP_ALIVE_MS, 108, 0},
                                          {RPCRDMA_OPT_RESERVED_PORT, 109, 0},
                                          {RPCRDMA_OPT_CLNT_REPLY_BYTES, 110, 4096},
                                          {RPCRDMA_OPT_MAX_CONNECTIONS, 200, 10},
                                          {RPCRDMA_OPT_MAX_FETCH_BYTES, 201, 1 << 20},
                                          {RPCRDMA_OPT_MAX_FETCHED_BYTES, 202, 8 << 20},
                                          {RPCRDMA_OPT_REPLY_CACHE_MAX_REPLIES, 203, 10},
                                          {RPCRDMA_OPT_REPLY_CACHE_MAX_BYTES, 204, 1 << 20},
                                          {RPCRDMA_OPT_REPLY_CACHE_LIFETIME_S, 205, 600}};

static const struct setting call_settings[] = {{RPCRDMA_CALL_REPLY_BYTES, 1, 4}, {RPCRDMA_CALL_TIMEOUT_MS, 2, 60000},
                                               {RPCRDMA_CALL_RESEND, 3, 0},      {RPCRDMA_CALL_PLACEMENT, 4, 1},
                                               {RPCRDMA_CALL_XID, 5, 77},        {RPCRDMA_CALL_PROGRAM, 6, PROGRAM},
                                               {RPCRDMA_CALL_VERSION, 7, 1}};

static rpcrdma_loop* loop;
static rpcrdma_pool* pool;
static rpcrdma_peer* peer;
static uint16_t port;
static int lines, admitted, placed, runs, released, returned, closed;
static char cache[2 * SIZE];

static void count(void* counter) { ++*(int*)counter; }
static void note(int error, void* outcome) { *(int*)outcome = error; }

static int await(const int* outcome) {
    while (*outcome == PENDING) { EXPECT(rpcrdma_loop_run(loop, -1) == 0); }
    return *outcome;
}

static void log_line(rpcrdma_log_level level, const char* line, void* counter) {
    EXPECT(level <= RPCRDMA_LOG_ERROR && strlen(line) > 0);
    count(counter);
}

static bool admit(const rpcrdma_connection* connection, void* counter) {
    count(counter);
    return strcmp(rpcrdma_connection_remote_host(connection), "127.0.0.1") == 0;
}

static rpcrdma_bytes place(uint32_t program, uint32_t version, uint32_t procedure, rpcrdma_bytes arguments, size_t size,
                           void* counter) {
    rpcrdma_bytes room;
    EXPECT(program == PROGRAM && version == 1 && procedure == ECHO && arguments.size == 4);
    EXPECT(rpcrdma_pool_take(pool, size, &room) == 0);
    count(counter);
    return room;
}

static rpcrdma_options* make_options(void) {
    rpcrdma_options* options;
    EXPECT(rpcrdma_options_new(&options) == 0);
    for (size_t index = 0; index < sizeof settings / sizeof *settings; ++index) {
        const struct setting each = settings[index];
        EXPECT(each.name == each.number && rpcrdma_options_set(options, each.name, each.value) == 0);
    }
    return options;
}

/* The server. */

static void echo(rpcrdma_request* request) {
    EXPECT(rpcrdma_request_xid(request) == 77 && rpcrdma_request_version(request) == 1);
    EXPECT(rpcrdma_request_credential(request).flavor == 9 && rpcrdma_request_verifier(request).size == 4);
    EXPECT(rpcrdma_connection_local_port(rpcrdma_request_connection(request)) == port);
    EXPECT(rpcrdma_request_write_chunk_bytes(request, 0) >= SIZE && rpcrdma_request_max_results_bytes(request) >= 4);
    EXPECT(rpcrdma_request_set_verifier(request, (rpcrdma_auth){.flavor = 8, .body = "back", .size = 4}) == 0);

    rpcrdma_reader arguments = rpcrdma_request_arguments(request);
    const rpcrdma_bytes length = rpcrdma_reader_stream(&arguments);
    rpcrdma_bytes data;
    EXPECT(rpcrdma_read_item(&arguments, &data) == 0 && rpcrdma_read_end(&arguments) == 0);
    EXPECT(length.size == 4 && arguments.offset == 4 && arguments.items == 1 && arguments.message != NULL);
    const rpcrdma_piece results[] = {{.bytes = length, .kind = RPCRDMA_ENCODED}, {data, RPCRDMA_ITEM}};
    EXPECT(rpcrdma_request_reply(request, results, 2) == 0);
}

static void relay(int error, const rpcrdma_reply* reply, void* request) {
    (void)reply;
    EXPECT(error == 0 && rpcrdma_request_reply(request, NULL, 0) == 0);
}

static void call_back(rpcrdma_request* request) {
    EXPECT(rpcrdma_request_peer(request, &peer) == 0 && rpcrdma_peer_id(peer) != 0);
    EXPECT(rpcrdma_peer_max_call_bytes(peer) > 1024 && rpcrdma_peer_max_reply_bytes(peer) > 1024);
    EXPECT(rpcrdma_peer_on_close(peer, count, &closed) == 0);
    EXPECT(rpcrdma_peer_call(peer, BACK, 1, 0, NULL, 0, NULL, relay, request) == 0);
}

static void serve(rpcrdma_request* request, void* counter) {
    count(counter);
    switch (rpcrdma_request_procedure(request)) {
    case ECHO: echo(request); break;
    case FAIL: rpcrdma_request_fail(request, RPCRDMA_GARBAGE_ARGUMENTS); break;
    case OLD: rpcrdma_request_fail_version(request, 2, 3); break;
    case DENY: rpcrdma_request_deny(request, 5); break;
    case DROP: rpcrdma_request_drop(request); break;
    case CALL_BACK: call_back(request); break;
    default: {
        uint32_t word = htonl(rpcrdma_request_program(request));
        EXPECT(rpcrdma_request_reply(request, &(rpcrdma_piece){{&word, 4, NULL}, RPCRDMA_ENCODED}, 1) == 0);
    }
    }
}

/* The client. */

struct ending {
    int error;
    uint32_t word, low, high, auth_status;
    rpcrdma_bytes data;
};

static void on_reply(int error, const rpcrdma_reply* reply, void* user) {
    struct ending* end = user;
    rpcrdma_reader results = rpcrdma_reply_results(reply);
    end->error = error;
    end->auth_status = rpcrdma_reply_auth_status(reply);
    rpcrdma_reply_versions(reply, &end->low, &end->high);
    if (rpcrdma_reply_verifier(reply).flavor == 8) {
        EXPECT(rpcrdma_reply_xid(reply) == 77 && rpcrdma_read_item(&results, &end->data) == 0);
        rpcrdma_bytes_retain(end->data);
    } else if (rpcrdma_reader_stream(&results).size > 0) {
        EXPECT(rpcrdma_read_u32(&results, &end->word) == 0);
    }
}

static struct ending call(rpcrdma_client* client, uint32_t procedure, const rpcrdma_piece* arguments, size_t pieces,
                          const rpcrdma_call_options* options) {
    struct ending end = {.error = PENDING};
    EXPECT(rpcrdma_client_call(client, procedure, arguments, pieces, options, on_reply, &end) == 0);
    await(&end.error);
    return end;
}

static void call_with_chunks(rpcrdma_client* client) {
    rpcrdma_arena* arena;
    rpcrdma_bytes head;
    rpcrdma_bytes tail;
    rpcrdma_bytes into;
    for (size_t index = 0; index < sizeof cache; ++index) { cache[index] = (char)(index % 101); }
    EXPECT(rpcrdma_arena_new(cache, sizeof cache, count, &released, &arena) == 0);
    EXPECT(rpcrdma_arena_slice(arena, 0, 4096, count, &returned, &head) == 0 && head.owner != NULL);
    EXPECT(rpcrdma_arena_slice(arena, 4096, SIZE - 4096, NULL, NULL, &tail) == 0);
    rpcrdma_arena_free(arena);
    EXPECT(rpcrdma_pool_take(pool, SIZE, &into) == 0);

    rpcrdma_call_options* options;
    EXPECT(rpcrdma_call_options_new(&options) == 0 && rpcrdma_call_options_set_result(options, 0, into) == 0);
    for (size_t index = 0; index < sizeof call_settings / sizeof *call_settings; ++index) {
        const struct setting each = call_settings[index];
        EXPECT(each.name == each.number && rpcrdma_call_options_set(options, each.name, each.value) == 0);
    }
    EXPECT(rpcrdma_call_options_set_auth(options, (rpcrdma_auth){9, "", 0}, (rpcrdma_auth){9, "mine", 4}) == 0);
    uint32_t length = htonl(SIZE);
    const rpcrdma_piece arguments[] = {
        {{&length, 4, NULL}, RPCRDMA_ENCODED}, {head, RPCRDMA_ITEM}, {tail, RPCRDMA_ITEM_CONTINUED}};
    const struct ending end = call(client, ECHO, arguments, 3, options);
    EXPECT(end.error == 0 && end.data.data == into.data && end.data.size == SIZE && placed == 1);
    EXPECT(memcmp(into.data, cache, SIZE) == 0 && returned == 0);
    rpcrdma_bytes_release(end.data);
    rpcrdma_bytes_release(into);
    rpcrdma_bytes_release(head);
    rpcrdma_bytes_release(tail);
    rpcrdma_call_options_free(options);
}

static void call_other_programs(rpcrdma_client* client) {
    rpcrdma_call_options* options;
    EXPECT(rpcrdma_call_options_new(&options) == 0 && rpcrdma_call_options_set(options, RPCRDMA_CALL_PROGRAM, 5) == 0);
    EXPECT(call(client, 0, NULL, 0, options).word == 5);
    EXPECT(rpcrdma_call_options_set(options, RPCRDMA_CALL_PROGRAM, CACHED) == 0);
    EXPECT(rpcrdma_call_options_set(options, RPCRDMA_CALL_XID, 78) == 0);
    runs = 0;
    EXPECT(call(client, 0, NULL, 0, options).word == CACHED);
    EXPECT(call(client, 0, NULL, 0, options).word == CACHED && runs == 1);
    rpcrdma_call_options_free(options);
}

static void fail_to_call(rpcrdma_client* client) {
    EXPECT(call(client, FAIL, NULL, 0, NULL).error == RPCRDMA_GARBAGE_ARGUMENTS);
    const struct ending old = call(client, OLD, NULL, 0, NULL);
    EXPECT(old.error == RPCRDMA_VERSION_UNAVAILABLE && old.low == 2 && old.high == 3);
    const struct ending denied = call(client, DENY, NULL, 0, NULL);
    EXPECT(denied.error == RPCRDMA_AUTH_ERROR && denied.auth_status == 5 && !rpcrdma_may_have_run(denied.error));
    EXPECT(rpcrdma_client_last_failure(client) == NULL);
    EXPECT(call(client, DROP, NULL, 0, NULL).error == RPCRDMA_CONNECTION_LOST);
    EXPECT(rpcrdma_client_last_failure(client) != NULL && rpcrdma_may_have_run(RPCRDMA_CONNECTION_LOST));
    EXPECT(strlen(rpcrdma_strerror(RPCRDMA_CONNECTION_LOST)) > 0);
}

static void on_statistics(int error, const char* text, void* outcome) {
    EXPECT(error == 0 && strstr(text, "\nrpcrdma_read_chunk_calls_total 1\n") != NULL);
    EXPECT(strstr(text, "\nrpcrdma_connection_calls_total{id=") != NULL);
    note(error, outcome);
}

static void use_client(rpcrdma_server* server, const rpcrdma_options* options) {
    char url[32];
    snprintf(url, sizeof url, "iwarp://127.0.0.1:%u", port);
    rpcrdma_client* client;
    EXPECT(rpcrdma_client_new(loop, "nonsense", PROGRAM, 1, NULL, &client) > 0);
    EXPECT(strstr(rpcrdma_last_error(), "nonsense") != NULL);
    EXPECT(rpcrdma_client_new(loop, url, PROGRAM, 1, options, &client) == 0);
    int calls_back = 0;
    EXPECT(rpcrdma_client_serve(client, BACK, 1, serve, &calls_back) == 0);
    int outcome = PENDING;
    EXPECT(rpcrdma_client_connect(client, note, &outcome) == 0 && await(&outcome) == 0);

    const rpcrdma_connection* connection = rpcrdma_client_connection(client);
    EXPECT(strcmp(rpcrdma_connection_transport(connection), "iwarp") == 0);
    EXPECT(strcmp(rpcrdma_connection_local_host(connection), "127.0.0.1") == 0);
    EXPECT(rpcrdma_connection_remote_port(connection) == port);

    call_with_chunks(client);
    call_other_programs(client);
    EXPECT(call(client, CALL_BACK, NULL, 0, NULL).error == 0 && calls_back == 1);
    char* text;
    EXPECT(rpcrdma_client_statistics(client, RPCRDMA_JSON, &text) == 0 &&
           strstr(text, "\"read_chunk_calls\":1,") != NULL);
    free(text);
    outcome = PENDING;
    EXPECT(rpcrdma_server_statistics(server, RPCRDMA_PROMETHEUS_CONNECTIONS, on_statistics, &outcome) == 0);
    await(&outcome);

    fail_to_call(client);
    EXPECT(rpcrdma_peer_close(peer) == 0);
    rpcrdma_client_free(client);
}

static void use_c_face(void) {
    rpcrdma_options* options = make_options();
    EXPECT(rpcrdma_options_set(options, (rpcrdma_option)0, 1) == -EINVAL);
    EXPECT(rpcrdma_options_set_log(options, log_line, &lines) == 0);
    EXPECT(rpcrdma_options_set_admit(options, admit, &admitted) == 0);
    EXPECT(rpcrdma_options_set_placer(options, place, &placed) == 0);
    EXPECT(rpcrdma_loop_new(&loop) == 0 && rpcrdma_pool_new(64 << 20, 0, &pool) == 0);

    int posts = 0;
    struct pollfd work = {.fd = rpcrdma_loop_fd(loop), .events = POLLIN};
    EXPECT(rpcrdma_loop_post(loop, count, &posts) == 0 && poll(&work, 1, 0) == 1);
    EXPECT(rpcrdma_loop_run(loop, 0) == 0 && posts == 1);

    rpcrdma_server* server;
    const rpcrdma_handler handler = serve;
    const uint32_t cached = 0;
    EXPECT(rpcrdma_server_new(&loop, 1, options, &server) == 0);
    EXPECT(rpcrdma_server_serve(server, PROGRAM, 1, handler, &runs) == 0);
    EXPECT(rpcrdma_server_serve_cached(server, CACHED, 1, &cached, 1, handler, &runs) == 0);
    EXPECT(rpcrdma_server_serve_others(server, handler, &runs) == 0);
    EXPECT(rpcrdma_server_listen(server, "iwarp://127.0.0.1:0", &port) == 0);
    use_client(server, options);

    int outcome = PENDING;
    EXPECT(rpcrdma_server_shut_down(server, 60000, note, &outcome) == 0 && await(&outcome) == 0);
    rpcrdma_server_free(server);
    rpcrdma_loop_free(loop);
    rpcrdma_peer_free(peer);
    rpcrdma_pool_free(pool);
    rpcrdma_options_free(options);
    EXPECT(lines > 0 && admitted > 0 && closed == 1 && returned == 1 && released == 1);
}

/* The libtirpc face. */

struct blob {
    u_int size;
    char* data;
};

static atomic_bool has_answered;

static bool_t xdr_blob(XDR* stream, struct blob* value) { return xdr_bytes(stream, &value->data, &value->size, ~0U); }

static uint32_t bound_of_echo(const void* arguments, uint32_t item_bytes[4]) {
    item_bytes[0] = ((const struct blob*)arguments)->size;
    return 4;
}

static void dispatch(struct svc_req* request, SVCXPRT* transport) {
    struct blob value = {0, NULL};
    EXPECT(request->rq_proc == ECHO && svc_getargs(transport, (xdrproc_t)xdr_blob, &value));
    EXPECT(svc_sendreply(transport, (xdrproc_t)xdr_blob, &value));
    EXPECT(svc_freeargs(transport, (xdrproc_t)xdr_blob, &value));
}

static void* call_by_stub(void* options) {
    char url[32];
    snprintf(url, sizeof url, "iwarp://127.0.0.1:%u", port);
    CLIENT* client = rpcrdma_clnt_create(url, PROGRAM, 1, options);
    struct blob sent = {SIZE, cache};
    struct blob got = {0, NULL};
    const struct timeval minute = {60, 0};
    EXPECT(client != NULL);
    EXPECT(clnt_call(client, ECHO, (xdrproc_t)xdr_blob, &sent, (xdrproc_t)xdr_blob, &got, minute) == RPC_SUCCESS);
    EXPECT(got.size == SIZE && memcmp(got.data, cache, SIZE) == 0 && clnt_freeres(client, (xdrproc_t)xdr_blob, &got));
    clnt_destroy(client);
    has_answered = true;
    return NULL;
}

static void use_tirpc_face(void) {
    rpcrdma_options* options = make_options();
    const rpcrdma_bound bound = bound_of_echo;
    EXPECT(rpcrdma_bind_argument(options, PROGRAM, 1, ECHO, offsetof(struct blob, data)) == 0);
    EXPECT(rpcrdma_bind_result(options, PROGRAM, 1, ECHO, offsetof(struct blob, data)) == 0);
    EXPECT(rpcrdma_bind_bound(options, PROGRAM, 1, ECHO, bound) == 0);
    SVCXPRT* transport = rpcrdma_svc_create("iwarp://127.0.0.1:0", options);
    EXPECT(transport != NULL && svc_reg(transport, PROGRAM, 1, dispatch, NULL));
    port = transport->xp_port;

    pthread_t caller;
    EXPECT(pthread_create(&caller, NULL, call_by_stub, options) == 0);
    struct pollfd work = {.fd = transport->xp_fd, .events = POLLIN};
    while (!has_answered) { svc_getreq_poll(&work, poll(&work, 1, 10)); }
    EXPECT(pthread_join(caller, NULL) == 0);
    svc_destroy(transport);
    rpcrdma_options_free(options);
}

int main(void) {
    use_c_face();
    use_tirpc_face();
}
