cmake_minimum_required(VERSION 3.24)
project(hello CXX)

include(FetchContent)
FetchContent_Declare(rpcrdma GIT_REPOSITORY ${RPCRDMA_URL} GIT_TAG main)
FetchContent_MakeAvailable(rpcrdma)
add_executable(hello ../hello.cpp)
target_link_libraries(hello PRIVATE rpcrdma::rpcrdma)
