td_library(td_import USES td_pipeline)
