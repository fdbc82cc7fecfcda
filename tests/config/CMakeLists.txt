td_unit_tests(config td_reference)
target_compile_definitions(test_config PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
