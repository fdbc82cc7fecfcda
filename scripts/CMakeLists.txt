# For scripts/demo. It is not installed.
add_executable(demo_data demo_data.c)
target_link_libraries(demo_data PRIVATE td_import)
set_target_properties(demo_data PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
