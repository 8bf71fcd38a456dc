# The static and the shared library, which hold the same objects, and the targets that applications link.

set(rpcrdma_layers xdr rpcrdma transport client server)
list(TRANSFORM rpcrdma_layers REPLACE ".+" "$<TARGET_OBJECTS:rpcrdma_layer_\\0>" OUTPUT_VARIABLE objects)
list(TRANSFORM rpcrdma_layers REPLACE ".+" "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/\\0/include>" OUTPUT_VARIABLE headers)

add_library(rpcrdma_static STATIC ${objects})
add_library(rpcrdma_shared SHARED ${objects})
foreach(kind static shared)
    target_include_directories(rpcrdma_${kind} INTERFACE ${headers})
    target_link_libraries(rpcrdma_${kind} PRIVATE fmt::fmt Threads::Threads ${rpcrdma_needs})
    set_target_properties(rpcrdma_${kind} PROPERTIES OUTPUT_NAME rpcrdma EXPORT_NAME ${kind} LINKER_LANGUAGE CXX)
    add_library(rpcrdma::${kind} ALIAS rpcrdma_${kind})
endforeach()
# A project in C alone does not know of these.
target_link_libraries(rpcrdma_static INTERFACE $<$<LINK_LANGUAGE:C>:stdc++> $<$<LINK_LANGUAGE:C>:m>)

set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
target_link_options(rpcrdma_shared PRIVATE LINKER:--version-script=${exports})
set_target_properties(rpcrdma_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 1 LINK_DEPENDS ${exports})

if(BUILD_SHARED_LIBS)
    set(rpcrdma_library rpcrdma::shared)
else()
    set(rpcrdma_library rpcrdma::static)
endif()
set(rpcrdma_imported IMPORTED GLOBAL)
include(${CMAKE_CURRENT_LIST_DIR}/apis.cmake)
