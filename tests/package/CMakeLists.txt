add_test(NAME manual COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/manual_test)

# They make builds of their own. The first finds its objects in ccache.
foreach(way deb fetch)
    add_test(NAME package_${way} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${way}_test)
    set_tests_properties(package_${way} PROPERTIES LABELS package SKIP_RETURN_CODE 77 TIMEOUT 1800 COST 1000)
endforeach()
