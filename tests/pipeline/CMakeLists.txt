td_unit_tests(pipeline td_pipeline)
td_subfolders()
