td_library(td_export USES td_model)
