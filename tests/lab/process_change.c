/* On a device in the guest: a listener serves on after its process has forked or changed its user. A connection that
 * was open then is told why it ends, and its loop does not spin. A shutdown confirms its replies on that device.
 *
 *   process_change HOST */

#define _GNU_SOURCE

#include "tests/interface/expect.h"

#include <rpcrdma/client.h>
#include <rpcrdma/server.h>

#include <fcntl.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* A loop that spins has that many turns long before anything ends. One that waits has a few dozen. */
enum { MAX_TURNS = 2000, PENDING = 9999, NOBODY = 65534 };

static char url[64];
static rpcrdma_loop* loop;
static rpcrdma_options* options;
static bool told;
static bool lost;

static void note_line(rpcrdma_log_level level, const char* line, void* user) {
    (void)level;
    (void)user;
    fprintf(stderr, "  %d: %s\n", getpid(), line);
    if (strstr(line, "before a fork() or a change of user") != NULL) { told = true; }
    if (strstr(line, "the peer closed the connection") != NULL) { lost = true; }
}
static void answer(rpcrdma_request* call, void* user) {
    (void)user;
    rpcrdma_request_reply(call, NULL, 0);
}
static void note_reply(int error, const rpcrdma_reply* reply, void* ending) {
    (void)reply;
    *(int*)ending = error;
}
static void note_done(int error, void* ending) { *(int*)ending = error; }

static void take_turn(void) {
    static int turns;
    EXPECT(++turns < MAX_TURNS && rpcrdma_loop_run(loop, 1000) == 0);
}

static void set_up(void) {
    alarm(120);
    EXPECT(rpcrdma_loop_new(&loop) == 0 && rpcrdma_options_new(&options) == 0);
    EXPECT(rpcrdma_options_set_log(options, note_line, NULL) == 0);
    EXPECT(rpcrdma_options_set(options, RPCRDMA_OPT_CREDITS, 4) == 0);
}

static rpcrdma_server* start_server(void) {
    rpcrdma_server* server = NULL;
    EXPECT(rpcrdma_server_new(&loop, 1, options, &server) == 0);
    EXPECT(rpcrdma_server_serve_others(server, answer, NULL) == 0 && rpcrdma_server_listen(server, url, NULL) == 0);
    return server;
}

static rpcrdma_client* make_client(void) {
    rpcrdma_client* client = NULL;
    EXPECT(rpcrdma_client_new(loop, url, 1, 1, options, &client) == 0);
    return client;
}

static int call(rpcrdma_client* client) {
    int ending = PENDING;
    EXPECT(rpcrdma_client_call(client, 0, NULL, 0, NULL, note_reply, &ending) == 0);
    while (ending == PENDING) { take_turn(); }
    return ending;
}

static void expect_success(pid_t child) {
    int status = 0;
    EXPECT(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void by_setuid(void) { EXPECT(setuid(NOBODY) == 0); }
static void by_seteuid(void) { EXPECT(seteuid(NOBODY) == 0 && seteuid(0) == 0); }
static void by_setfsuid(void) { setfsuid(NOBODY); }
static void by_fork(void) {
    const pid_t child = fork();
    if (child == 0) {
        alarm(120);
        return;
    }
    expect_success(child);
    _exit(0);
}

static void by_setuid_later(void) {
    take_turn();
    by_setuid();
    /* The listener looks at its descriptors once a second. */
    for (const time_t end = time(NULL) + 3; time(NULL) < end;) { take_turn(); }
}

static void change_a_listener(void (*change)(void)) {
    int go[2];
    int done[2];
    char outcome = 0;
    EXPECT(pipe(go) == 0 && pipe2(done, O_NONBLOCK) == 0);
    if (fork() == 0) {
        set_up();
        close(go[1]);
        EXPECT(read(go[0], &outcome, 1) == 1);
        outcome = call(make_client()) == 0 ? 'y' : 'n';
        _exit(write(done[1], &outcome, 1) == 1 ? 0 : 1);
    }
    set_up();
    start_server();
    change();
    take_turn();
    EXPECT(write(go[1], "", 1) == 1);
    while (read(done[0], &outcome, 1) < 0) { take_turn(); }
    EXPECT(outcome == 'y' && !told);
}

/* A connection meets it when its peer leaves, unless its CQ tells of that first. It then ends with that cause, and has
 * needed no old descriptor. */
static void change_a_client(void (*change)(void)) {
    int ready[2];
    int leave[2];
    char ignored = 0;
    EXPECT(pipe(ready) == 0 && pipe2(leave, O_NONBLOCK) == 0);
    if (fork() == 0) {
        set_up();
        close(leave[1]);
        start_server();
        EXPECT(write(ready[1], "", 1) == 1);
        while (read(leave[0], &ignored, 1) < 0) { take_turn(); }
        _exit(0);
    }
    close(ready[1]);
    EXPECT(read(ready[0], &ignored, 1) == 1);
    set_up();
    EXPECT(call(make_client()) == 0);
    change();
    EXPECT(write(leave[1], "", 1) == 1);
    while (!told && !lost) { take_turn(); }
}

static void shut_down(void (*change)(void)) {
    (void)change;
    set_up();
    rpcrdma_server* server = start_server();
    EXPECT(call(make_client()) == 0);
    int ending = PENDING;
    EXPECT(rpcrdma_server_shut_down(server, 60000, note_done, &ending) == 0);
    while (ending == PENDING) { take_turn(); }
    EXPECT(ending == 0);
}

/* Each in a process and on a port of its own. */
static void run(const char* host, const char* name, void (*scenario)(void (*)(void)), void (*change)(void)) {
    static int port = 7100;
    fprintf(stderr, "%s\n", name);
    snprintf(url, sizeof url, "verbs://%s:%d", host, port++);
    const pid_t child = fork();
    if (child == 0) {
        scenario(change);
        _exit(0);
    }
    expect_success(child);
}

int main(int count, char** words) {
    EXPECT(count == 2);
    run(words[1], "a listener, setuid", change_a_listener, by_setuid);
    run(words[1], "a listener that has run, setuid", change_a_listener, by_setuid_later);
    run(words[1], "a listener, seteuid", change_a_listener, by_seteuid);
    run(words[1], "a listener, setfsuid", change_a_listener, by_setfsuid);
    run(words[1], "a listener, fork", change_a_listener, by_fork);
    run(words[1], "a client, seteuid", change_a_client, by_seteuid);
    run(words[1], "a client, fork", change_a_client, by_fork);
    run(words[1], "a shutdown", shut_down, NULL);
    return 0;
}
