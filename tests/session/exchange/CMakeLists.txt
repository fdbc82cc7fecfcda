td_unit_tests(exchange td_session td_export)
