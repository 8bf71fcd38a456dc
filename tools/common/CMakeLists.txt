add_library(tools_common STATIC allow_list.cpp input.cpp)
target_link_libraries(tools_common PUBLIC rpcrdma_inside)
