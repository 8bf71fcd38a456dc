# A stand-in for libibverbs and librdmacm. A program that links it has its functions in place of rdma-core's.
add_library(stand_in OBJECT cm.cpp machine.cpp profile.cpp verbs.cpp work.cpp world.cpp)
target_link_libraries(stand_in PUBLIC test_endpoints PkgConfig::rpcrdma_verbs)

rpcrdma_test(cards_test SOURCES cards_test.cpp fabric_test.cpp soak_test.cpp LINK stand_in)
rpcrdma_test(card_calls_test SOURCES setups.cpp LINK stand_in whole_calls)
