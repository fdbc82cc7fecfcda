td_library(td_codec USES td_base)
