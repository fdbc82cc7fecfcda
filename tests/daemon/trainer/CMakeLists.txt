td_unit_tests(trainer td_trainer)
