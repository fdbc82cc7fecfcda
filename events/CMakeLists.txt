td_library(td_events USES td_base td_record td_codec)
