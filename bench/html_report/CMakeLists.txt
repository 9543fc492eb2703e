add_executable(large_profile large_profile.cc)
target_link_libraries(large_profile PRIVATE warpsight_profile)
set_target_properties(large_profile PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/programs")
