add_subdirectory(iwarp)
add_subdirectory(verbs)
