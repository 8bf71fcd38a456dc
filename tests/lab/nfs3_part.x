/* As much of NFS 3 and MOUNT 3 (RFC 1813) as copying a file takes. */

typedef opaque handle<64>;

struct attributes { opaque whole[84]; };
struct earlier_attributes { opaque whole[24]; };

struct mounted { handle root; int flavors<>; };
union mount_result switch (int status) { case 0: mounted ok; default: void; };
typedef string path<1024>;

struct lookup_args { handle directory; string name<>; };
struct found { handle object; attributes *of_object; attributes *of_directory; };
union lookup_result switch (int status) { case 0: found ok; default: void; };

struct read_args { handle file; unsigned hyper offset; unsigned int count; };
struct read_ok { attributes *of_file; unsigned int count; bool end_of_file; opaque data<>; };
union read_result switch (int status) { case 0: read_ok ok; default: void; };

struct write_args { handle file; unsigned hyper offset; unsigned int count; int stable; opaque data<>; };
struct write_ok { earlier_attributes *before; attributes *after; unsigned int count; };
union write_result switch (int status) { case 0: write_ok ok; default: void; };

program NFS {
    version NFS_V3 {
        lookup_result NFS_LOOKUP(lookup_args) = 3;
        read_result   NFS_READ(read_args)     = 6;
        write_result  NFS_WRITE(write_args)   = 7;
    } = 3;
} = 100003;

program MOUNT {
    version MOUNT_V3 {
        mount_result MOUNT_PATH(path) = 1;
    } = 3;
} = 100005;
