td_library(td_kernels USES td_base)
