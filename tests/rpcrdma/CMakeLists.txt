rpcrdma_test(protocol_test SOURCES chunk_encoder_test.cpp impersonation_test.cpp messages_test.cpp registration_engine_test.cpp tour_test.cpp)
target_compile_definitions(protocol_test PRIVATE TOUR="${PROJECT_SOURCE_DIR}/docs/tour.md")
# It takes root, and else shows as skipped.
add_test(NAME impersonation_test COMMAND sh -c "[ $(id -u) = 0 ] && setpriv --reuid 500 true || exit 77; exec $<TARGET_FILE:protocol_test> '[root]'")
set_tests_properties(impersonation_test PROPERTIES SKIP_RETURN_CODE 77)
