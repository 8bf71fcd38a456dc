/* Frozen: what release 2 adds to the C API for fabrics and rails. */

#include "expect.h"

#include <rpcrdma/client.h>

_Static_assert(RPCRDMA_BAD_SOURCE == 44 && RPCRDMA_OPT_COPY_THRESHOLD == 16 && RPCRDMA_OPT_TRAFFIC_CLASS == 17 &&
                   RPCRDMA_OPT_ACK_TIMEOUT_US == 18 && RPCRDMA_OPT_RETRIES == 19 && RPCRDMA_OPT_RNR_RETRIES == 20 &&
                   RPCRDMA_OPT_READ_DEPTH == 21 && RPCRDMA_OPT_RELAXED_ORDERING == 22 && RPCRDMA_OPT_HUGE_PAGES == 23 &&
                   RPCRDMA_OPT_DEVICE_EVENTS == 24,
               "constants");

static int try_client(const rpcrdma_options* options) {
    rpcrdma_loop* loop = NULL;
    rpcrdma_client* client = NULL;
    EXPECT(rpcrdma_loop_new(&loop) == 0);
    const int error = rpcrdma_client_new(loop, "iwarp://127.0.0.1", 1, 1, options, &client);
    rpcrdma_client_free(client);
    rpcrdma_loop_free(loop);
    return error;
}

/* The option takes `most`, and no more. */
static void expect_range(rpcrdma_options* options, rpcrdma_option name, uint64_t most) {
    EXPECT(rpcrdma_options_set(options, name, most + 1) == 0 && try_client(options) != 0);
    EXPECT(rpcrdma_options_set(options, name, most) == 0 && try_client(options) == 0);
}

int main(void) {
    rpcrdma_options* options = NULL;
    EXPECT(rpcrdma_options_new(&options) == 0);
    EXPECT(rpcrdma_options_set(options, RPCRDMA_OPT_STRATEGY, 3) == 0);
    expect_range(options, RPCRDMA_OPT_COPY_THRESHOLD, UINT32_MAX);
    expect_range(options, RPCRDMA_OPT_TRAFFIC_CLASS, 255);
    expect_range(options, RPCRDMA_OPT_ACK_TIMEOUT_US, 3600000000);
    expect_range(options, RPCRDMA_OPT_RETRIES, 7);
    expect_range(options, RPCRDMA_OPT_RNR_RETRIES, 7);
    expect_range(options, RPCRDMA_OPT_READ_DEPTH, 128);
    expect_range(options, RPCRDMA_OPT_RELAXED_ORDERING, 1);
    expect_range(options, RPCRDMA_OPT_HUGE_PAGES, 1);
    expect_range(options, RPCRDMA_OPT_DEVICE_EVENTS, 1);

    EXPECT(rpcrdma_options_add_server(options, "iwarp://127.0.0.2") == 0);
    EXPECT(rpcrdma_options_add_server(options, "nonsense://") != 0);
    EXPECT(rpcrdma_options_add_source(options, "127.0.0.3") == 0 && try_client(options) == 0);
    EXPECT(rpcrdma_options_add_source(options, "eth0") == 0 && try_client(options) == RPCRDMA_BAD_SOURCE);
    rpcrdma_options_free(options);
    return 0;
}
