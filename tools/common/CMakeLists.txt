add_library(tools_common STATIC allow_list.cpp input.cpp)
target_include_directories(tools_common PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tools_common PUBLIC rpcrdma::rpcrdma fmt::fmt)
