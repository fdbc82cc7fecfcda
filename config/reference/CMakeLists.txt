# Not installed. The target job-reference brings the pages up to date with the option table, and
# test_config fails until it has.
add_library(td_reference STATIC page.c)
target_link_libraries(td_reference PUBLIC td_config)

add_executable(job_reference EXCLUDE_FROM_ALL main.c)
target_link_libraries(job_reference PRIVATE td_reference)
set_target_properties(job_reference PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_target(job-reference
                  COMMAND job_reference docs/job-file.md systemd/man/trainerd.conf.5.scd
                  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
