/* Copies one file of /export over another, with rpcgen's stubs. MOUNT goes by libtirpc's own TCP.
 *
 *   rpcgen_copy HOST FROM TO bound|unbound
 */

#include "nfs3_part.h"
#include "tests/interface/expect.h"

#include <rpcrdma/clnt.h>

#include <string.h>

enum { STEP = 262143, FILE_SYNC = 2, READ_WITHOUT_DATA = 104 };

static uint32_t bound_of_read(const void* arguments, uint32_t item_bytes[4]) {
    item_bytes[0] = ((const read_args*)arguments)->count;
    return READ_WITHOUT_DATA;
}

static handle look_up(CLIENT* nfs, handle directory, char* name) {
    const lookup_result* result = nfs_lookup_3(&(lookup_args){directory, name}, nfs);
    EXPECT(result != NULL && result->status == 0);
    return result->lookup_result_u.ok.object;
}

int main(int argc, char** argv) {
    EXPECT(argc == 5);
    CLIENT* mount = clnt_create(argv[1], MOUNT, MOUNT_V3, "tcp");
    EXPECT(mount != NULL);
    mount->cl_auth = authunix_create_default();
    const mount_result* export = mount_path_3(&(path){"/export"}, mount);
    EXPECT(export != NULL && export->status == 0);

    rpcrdma_options* options;
    EXPECT(rpcrdma_options_new(&options) == 0);
    if (strcmp(argv[4], "bound") == 0) {
        rpcrdma_bind_argument(options, NFS, NFS_V3, NFS_WRITE, offsetof(write_args, data.data_val));
        rpcrdma_bind_result(options, NFS, NFS_V3, NFS_READ, offsetof(read_result, read_result_u.ok.data.data_val));
        rpcrdma_bind_bound(options, NFS, NFS_V3, NFS_READ, bound_of_read);
    }
    char url[64];
    snprintf(url, sizeof url, "verbs://%s", argv[1]);
    CLIENT* nfs = rpcrdma_clnt_create(url, NFS, NFS_V3, options);
    EXPECT(nfs != NULL);
    nfs->cl_auth = mount->cl_auth;

    read_args from = {look_up(nfs, export->mount_result_u.ok.root, argv[2]), 0, STEP};
    const handle to = look_up(nfs, export->mount_result_u.ok.root, argv[3]);
    for (bool_t ended = FALSE; !ended;) {
        read_result* got = nfs_read_3(&from, nfs);
        EXPECT(got != NULL && got->status == 0);
        const read_ok* part = &got->read_result_u.ok;
        write_args given = {to, from.offset, part->count, FILE_SYNC, {part->data.data_len, part->data.data_val}};
        const write_result* put = nfs_write_3(&given, nfs);
        EXPECT(put != NULL && put->status == 0 && put->write_result_u.ok.count == part->count);
        from.offset += part->count;
        ended = part->end_of_file;
        clnt_freeres(nfs, (xdrproc_t)xdr_read_result, got);
    }
    clnt_destroy(nfs);
}
