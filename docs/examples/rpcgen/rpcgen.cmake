# rpcgen_library(NAME FILE.x): a library of what rpcgen writes, which is the header, the XDR routines, the client's
# stubs and the server's dispatcher. They are written when CMake runs, so that linters find the header.
find_program(RPCGEN rpcgen REQUIRED)

function(rpcgen_library name source)
    get_filename_component(source ${source} ABSOLUTE)
    get_filename_component(stem ${source} NAME_WE)
    set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name})
    configure_file(${source} ${folder}/${stem}.x COPYONLY)
    set(flags -h -c -l -m)
    set(outputs ${stem}.h ${stem}_xdr.c ${stem}_clnt.c ${stem}_svc.c)
    foreach(flag output IN ZIP_LISTS flags outputs)
        execute_process(COMMAND ${RPCGEN} ${flag} ${stem}.x
            WORKING_DIRECTORY ${folder} OUTPUT_FILE ${folder}/${output}.new COMMAND_ERROR_IS_FATAL ANY)
        file(COPY_FILE ${folder}/${output}.new ${folder}/${output} ONLY_IF_DIFFERENT)
    endforeach()
    list(TRANSFORM outputs PREPEND ${folder}/)

    add_library(${name} STATIC ${outputs})
    target_include_directories(${name} SYSTEM PUBLIC ${folder})
    target_link_libraries(${name} PUBLIC rpcrdma::tirpc)
    target_compile_options(${name} PRIVATE -w)
    set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)  # A client must link without the dispatcher.
endfunction()
