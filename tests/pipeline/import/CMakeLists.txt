td_unit_tests(import td_import)
