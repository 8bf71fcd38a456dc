rpcrdma_test(protocol_test SOURCES chunk_encoder_test.cpp messages_test.cpp registration_engine_test.cpp tour_test.cpp)
set_source_files_properties(tour_test.cpp PROPERTIES COMPILE_DEFINITIONS TOUR="${PROJECT_SOURCE_DIR}/docs/tour.md")
