td_unit_tests(config td_config)
target_compile_definitions(test_config PRIVATE EXAMPLES="${PROJECT_SOURCE_DIR}/config/examples")
