td_library(td_record USES td_base PACKAGES zlib)
