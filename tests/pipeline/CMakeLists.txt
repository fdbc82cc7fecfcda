td_unit_tests(pipeline td_pipeline)
