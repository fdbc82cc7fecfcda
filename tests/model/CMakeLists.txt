td_unit_tests(model td_model td_test_kernel_sets)
td_subfolders()
