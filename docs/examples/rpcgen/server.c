#include "zeros.h"

#include <rpcrdma/svc.h>

#include <stdio.h>

void zeros_1(struct svc_req* call, SVCXPRT* transport); /* rpcgen's dispatcher. */

read_result* read_zeros_1_svc(u_int* count, struct svc_req* call) {
    static char zeros[1 << 20];
    static read_result result = {.data.data_val = zeros};
    (void)call;
    result.data.data_len = *count < sizeof zeros ? *count : sizeof zeros;
    return &result;
}

int main(int argc, char** argv) {
    SVCXPRT* transport = rpcrdma_svc_create(argc > 1 ? argv[1] : "rdma://127.0.0.1", NULL);
    if (transport == NULL || !svc_reg(transport, ZEROS, ZEROS_V1, zeros_1, NULL)) {
        fprintf(stderr, "cannot serve: %s\n", rpcrdma_last_error());
        return 1;
    }
    printf("listening on port %u\n", transport->xp_port);
    fflush(stdout);
    svc_run();
}
