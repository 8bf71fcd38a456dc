/* Opens many NFSv3 connections on one loop, and makes a NULL call on each. It then says so, and waits until its input
 * ends. Each calls once more, and the program fails if that fails or if any connection was lost meanwhile.
 *
 *   idle_clients URL COUNT STALL_TIMEOUT_MS */

#include "tests/interface/expect.h"

#include <rpcrdma/client.h>

#include <poll.h>
#include <unistd.h>

enum { NFS_PROGRAM = 100003, NFS_VERSION = 3, PENDING = 9999 };

static rpcrdma_loop* loop;

static void fail_at_warning(rpcrdma_log_level level, const char* line, void* user) {
    (void)user;
    if (level < RPCRDMA_LOG_WARNING) { return; }
    fprintf(stderr, "idle_clients: %s\n", line);
    _exit(1);
}
static void note_reply(int error, const rpcrdma_reply* reply, void* ending) {
    (void)reply;
    *(int*)ending = error;
}

static void call(rpcrdma_client* client) {
    int ending = PENDING;
    EXPECT(rpcrdma_client_call(client, 0, NULL, 0, NULL, note_reply, &ending) == 0);
    while (ending == PENDING) { EXPECT(rpcrdma_loop_run(loop, -1) == 0); }
    EXPECT(ending == 0);
}

static void run_until_input_ends(void) {
    struct pollfd watched[] = {{.fd = STDIN_FILENO, .events = POLLIN}, {.fd = rpcrdma_loop_fd(loop), .events = POLLIN}};
    while (poll(watched, 2, -1) > 0 && watched[0].revents == 0) { EXPECT(rpcrdma_loop_run(loop, 0) == 0); }
}

int main(int argc, char** argv) {
    EXPECT(argc == 4);
    const size_t count = strtoul(argv[2], NULL, 10);
    rpcrdma_client** clients = (rpcrdma_client**)calloc(count, sizeof(rpcrdma_client*));
    rpcrdma_options* options = NULL;
    EXPECT(clients != NULL && rpcrdma_loop_new(&loop) == 0 && rpcrdma_options_new(&options) == 0);
    EXPECT(rpcrdma_options_set_log(options, fail_at_warning, NULL) == 0);
    EXPECT(rpcrdma_options_set(options, RPCRDMA_OPT_STALL_TIMEOUT_MS, strtoul(argv[3], NULL, 10)) == 0);
    EXPECT(rpcrdma_options_set(options, RPCRDMA_OPT_CREDITS, 4) == 0);
    for (size_t each = 0; each < count; ++each) {
        EXPECT(rpcrdma_client_new(loop, argv[1], NFS_PROGRAM, NFS_VERSION, options, &clients[each]) == 0);
        call(clients[each]);
    }
    puts("connected");
    fflush(stdout);

    run_until_input_ends();
    for (size_t each = 0; each < count; ++each) { call(clients[each]); }
    for (size_t each = 0; each < count; ++each) { rpcrdma_client_free(clients[each]); }
    free((void*)clients);
    rpcrdma_options_free(options);
    rpcrdma_loop_free(loop);
    return 0;
}
