td_unit_tests(trainer td_trainer)
target_link_options(test_trainer PRIVATE LINKER:--wrap=pthread_cond_clockwait)
