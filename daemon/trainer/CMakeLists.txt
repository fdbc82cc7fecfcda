td_library(td_trainer USES td_session td_events)
