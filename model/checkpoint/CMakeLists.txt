td_library(td_checkpoint USES td_base PACKAGES snappy)
