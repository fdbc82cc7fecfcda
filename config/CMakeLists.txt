td_library(td_config USES td_model td_pipeline)
td_subfolders()
