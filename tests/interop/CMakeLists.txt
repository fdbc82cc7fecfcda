add_executable(infer infer.c)
target_link_libraries(infer PRIVATE td_session)
set_target_properties(infer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
