add_subdirectory(io)
add_subdirectory(iwarp)
add_subdirectory(verbs)
