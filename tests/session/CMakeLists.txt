td_unit_tests(session td_session)
