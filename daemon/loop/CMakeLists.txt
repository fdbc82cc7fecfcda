td_library(td_loop USES td_control td_trainer PACKAGES libsystemd)
