#include "zeros.h"

#include <rpcrdma/clnt.h>

#include <stdio.h>

int main(int argc, char** argv) {
    CLIENT* client = rpcrdma_clnt_create(argc > 1 ? argv[1] : "rdma://127.0.0.1", ZEROS, ZEROS_V1, NULL);
    u_int count = 1 << 20;
    read_result* result = client != NULL ? read_zeros_1(&count, client) : NULL;
    if (result == NULL) {
        fprintf(stderr, "%s\n", rpcrdma_last_error());
        return 1;
    }
    printf("read %u bytes\n", result->data.data_len);
    clnt_freeres(client, (xdrproc_t)xdr_read_result, result);
    clnt_destroy(client);
}
