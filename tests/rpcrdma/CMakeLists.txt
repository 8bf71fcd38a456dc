rpcrdma_test(protocol_test SOURCES chunk_encoder_test.cpp messages_test.cpp)
