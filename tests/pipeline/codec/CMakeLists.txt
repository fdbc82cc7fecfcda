td_unit_tests(codec td_codec)
