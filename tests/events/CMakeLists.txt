td_unit_tests(events td_events)
