td_library(td_config USES td_base PACKAGES inih)
td_subfolders()
