/* A server with two loops and a pool of workers, which serves the bytes of one file.
 *
 *   pool_server FILE URL    serves until SIGINT or SIGTERM
 *
 * It has the NULL and READ of tools/rpcping/ping.x, so `rpcping --op read` can call it. */

#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier): it asks for threads and signals. */

#include <rpcrdma/server.h>

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { PROGRAM = 0x20049001, NULL_CALL = 0, READ = 2, MAX_COUNT = 1 << 20, LOOPS = 2, WORKERS = 4 };

static void check(int error) {
    if (error == 0) { return; }
    fprintf(stderr, "%s\n", rpcrdma_last_error());
    exit(1);
}

/* What is kept for each connection. Workers share it. */
typedef struct {
    char host[64];
    atomic_ullong bytes_sent;
} session;

/* This runs when the connection has closed and its last request has been answered. */
static void end_session(void* data) {
    session* ended = data;
    printf("%s read %llu bytes\n", ended->host, atomic_load(&ended->bytes_sent));
    fflush(stdout);
    free(ended);
}

static bool start_session(rpcrdma_request* call) {
    session* made = calloc(1, sizeof *made);
    if (made == NULL) { return false; }
    snprintf(made->host, sizeof made->host, "%s", rpcrdma_connection_remote_host(rpcrdma_request_connection(call)));
    if (rpcrdma_request_set_user_data(call, made, end_session) == 0) { return true; }
    free(made);
    return false;
}

/* The queue of READs. The clients' credits bound it. */
typedef struct job {
    rpcrdma_request* call;
    rpcrdma_file_range range;
    struct job* next;
} job;

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    job* first;
    job** end;
    bool is_closed;
} queue = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL, &queue.first, false};

static void add_job(rpcrdma_request* call, void* data) {
    job* added = data;
    added->call = call;
    pthread_mutex_lock(&queue.mutex);
    *queue.end = added;
    queue.end = &added->next;
    pthread_cond_signal(&queue.changed);
    pthread_mutex_unlock(&queue.mutex);
}

/* Returns NULL once the queue is closed and empty. */
static job* take_job(void) {
    pthread_mutex_lock(&queue.mutex);
    while (queue.first == NULL && !queue.is_closed) { pthread_cond_wait(&queue.changed, &queue.mutex); }
    job* taken = queue.first;
    if (taken != NULL) { queue.first = taken->next; }
    if (queue.first == NULL) { queue.end = &queue.first; }
    pthread_mutex_unlock(&queue.mutex);
    return taken;
}

static void close_queue(void) {
    pthread_mutex_lock(&queue.mutex);
    queue.is_closed = true;
    pthread_cond_broadcast(&queue.changed);
    pthread_mutex_unlock(&queue.mutex);
}

/* On a worker, which may wait for the disk. */
static void read_file(rpcrdma_request* call, rpcrdma_file_range range) {
    if (rpcrdma_request_is_abandoned(call)) {
        rpcrdma_request_drop(call);
        return;
    }
    rpcrdma_piece data;
    const int error = rpcrdma_request_read_file(call, range, &data);
    if (error != 0) {
        rpcrdma_request_fail(call, error);
        return;
    }
    session* client = rpcrdma_request_user_data(call);
    atomic_fetch_add(&client->bytes_sent, data.bytes.size);
    rpcrdma_request_reply(call, &data, 1);
    rpcrdma_bytes_release(data.bytes);
}

static void* work(void* unused) {
    for (job* next = take_job(); next != NULL; next = take_job()) {
        read_file(next->call, next->range);
        free(next);
    }
    return unused;
}

/* On a loop, which must not wait. */
static void serve(rpcrdma_request* call, void* file) {
    if (rpcrdma_request_procedure(call) == NULL_CALL) {
        rpcrdma_request_reply(call, NULL, 0);
        return;
    }
    rpcrdma_reader arguments = rpcrdma_request_arguments(call);
    uint32_t offset = 0;
    uint32_t count = 0;
    int error = rpcrdma_request_procedure(call) == READ ? 0 : RPCRDMA_PROCEDURE_UNAVAILABLE;
    if (error == 0) { error = rpcrdma_read_u32(&arguments, &offset); }
    if (error == 0) { error = rpcrdma_read_u32(&arguments, &count); }
    if (error == 0) { error = rpcrdma_read_end(&arguments); }
    const bool has_session = error == 0 && (rpcrdma_request_user_data(call) != NULL || start_session(call));
    job* made = has_session ? calloc(1, sizeof *made) : NULL;
    if (made == NULL) {
        rpcrdma_request_fail(call, error != 0 ? error : RPCRDMA_OUT_OF_MEMORY);
        return;
    }
    made->range = (rpcrdma_file_range){*(int*)file, offset, count < MAX_COUNT ? count : MAX_COUNT};
    /* The job is queued once the client's share of memory has room for the data. */
    if (rpcrdma_request_reserve(call, made->range.size, add_job, made) != 0) { free(made); }
}

static atomic_bool has_shut_down;
static rpcrdma_loop* loops[LOOPS];

static void do_nothing(void* unused) { (void)unused; }

static void end_loops(int error, void* unused) {
    if (error != 0) { fprintf(stderr, "%s\n", rpcrdma_strerror(error)); }
    has_shut_down = true;
    for (int index = 0; index < LOOPS; ++index) { check(rpcrdma_loop_post(loops[index], do_nothing, unused)); }
}

static void* run_loop(void* loop) {
    while (!has_shut_down) { check(rpcrdma_loop_run(loop, -1)); }
    return NULL;
}

static pthread_t start_thread(void* (*body)(void*), void* argument) {
    pthread_t started;
    if (pthread_create(&started, NULL, body, argument) == 0) { return started; }
    fputs("cannot start a thread\n", stderr);
    exit(1);
}

int main(int argc, char** argv) {
    if (argc != 3) {
        fputs("usage: pool_server FILE URL\n", stderr);
        return 2;
    }
    int file = open(argv[1], O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        perror(argv[1]);
        return 1;
    }
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);

    rpcrdma_server* server;
    uint16_t port;
    for (int index = 0; index < LOOPS; ++index) { check(rpcrdma_loop_new(&loops[index])); }
    check(rpcrdma_server_new(loops, LOOPS, NULL, &server));
    check(rpcrdma_server_serve(server, PROGRAM, 1, serve, &file));
    check(rpcrdma_server_listen(server, argv[2], &port));

    pthread_t loop_threads[LOOPS];
    pthread_t workers[WORKERS];
    for (int index = 0; index < LOOPS; ++index) { loop_threads[index] = start_thread(run_loop, loops[index]); }
    for (int index = 0; index < WORKERS; ++index) { workers[index] = start_thread(work, NULL); }
    printf("listening on port %u\n", port);
    fflush(stdout);

    int ending;
    sigwait(&endings, &ending);
    check(rpcrdma_server_shut_down(server, 5000, end_loops, NULL));
    for (int index = 0; index < LOOPS; ++index) { pthread_join(loop_threads[index], NULL); }
    rpcrdma_server_free(server);
    for (int index = 0; index < LOOPS; ++index) { rpcrdma_loop_free(loops[index]); }
    close_queue();
    for (int index = 0; index < WORKERS; ++index) { pthread_join(workers[index], NULL); }
}
