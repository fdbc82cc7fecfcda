td_unit_tests(control td_loop)
