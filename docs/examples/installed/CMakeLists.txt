cmake_minimum_required(VERSION 3.24)
project(hello CXX)

find_package(rpcrdma 1.0 REQUIRED)
add_executable(hello ../hello.cpp)
target_link_libraries(hello PRIVATE rpcrdma::rpcrdma)
