add_library(nfsd_parts STATIC
    acls.cpp apparent_owners.cpp attributes.cpp caller.cpp changing.cpp creating.cpp descriptor.cpp
    directory_watch.cpp export_tree.cpp failure.cpp file_handle.cpp file_system.cpp handover.cpp inode_index.cpp kernel_handles.cpp
    job.cpp listing.cpp lock_service.cpp mount_command.cpp mount_service.cpp naming.cpp nfs_server.cpp nfs_service.cpp
    node.cpp open_files.cpp outbox.cpp posix_acl.cpp reading.cpp sorted_listings.cpp stable_storage.cpp tree_scanner.cpp
    work_queue.cpp writing.cpp)
target_link_libraries(nfsd_parts PUBLIC tools_common)

add_executable(rpcrdma-nfsd command_line.cpp main.cpp)
target_link_libraries(rpcrdma-nfsd PRIVATE nfsd_parts tools_metrics CLI11::CLI11)
target_compile_options(rpcrdma-nfsd PRIVATE -O0)  # It runs once, and is slow to compile.
add_dependencies(tools rpcrdma-nfsd)
