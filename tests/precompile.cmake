# Gives every target one precompiled header of the system's headers that most files need. Without optimisation, reading
# those is most of the compiler's work. The optimised build does without it, and so finds a missing #include.

set(headers
    algorithm array atomic chrono deque filesystem functional list map memory mutex optional random set span string
    system_error thread unordered_map variant vector
    boost/container/small_vector.hpp boost/endian/conversion.hpp boost/intrusive/list.hpp boost/intrusive/set.hpp
    boost/mp11/algorithm.hpp boost/pfr/core.hpp boost/system/result.hpp fmt/format.h)
list(TRANSFORM headers REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:<\\0$<ANGLE-R>>")

file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
add_library(rpcrdma_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
target_link_libraries(rpcrdma_precompiled PRIVATE Boost::headers fmt::fmt)
target_precompile_headers(rpcrdma_precompiled PRIVATE ${headers})
target_compile_options(rpcrdma_precompiled PRIVATE -fPIC)

# A compiler takes the header only with the same -fPIC, and the same choice of whether to optimise.
function(rpcrdma_use_precompiled folder)
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    list(REMOVE_ITEM targets rpcrdma_precompiled)
    foreach(target ${targets})
        get_target_property(sources ${target} SOURCES)
        get_target_property(options ${target} COMPILE_OPTIONS)
        if(sources MATCHES "\\.cpp" AND NOT options MATCHES "(^|;)-O[1-3]")
            target_compile_options(${target} PRIVATE -fPIC)
            target_precompile_headers(${target} REUSE_FROM rpcrdma_precompiled)
        endif()
    endforeach()
    get_directory_property(below DIRECTORY ${folder} SUBDIRECTORIES)
    foreach(each ${below})
        rpcrdma_use_precompiled(${each})
    endforeach()
endfunction()

rpcrdma_use_precompiled(${PROJECT_SOURCE_DIR})
