td_unit_tests(session td_session)
td_subfolders()
