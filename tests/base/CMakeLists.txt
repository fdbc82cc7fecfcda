td_unit_tests(base td_base)
