td_library(td_pretrained USES td_base PACKAGES jansson)
