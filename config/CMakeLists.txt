td_library(td_config USES td_model PACKAGES inih)
td_subfolders()
