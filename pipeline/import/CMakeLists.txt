find_library(CSV_LIBRARY csv REQUIRED) # libcsv has no pkg-config file
td_library(td_import USES td_pipeline ${CSV_LIBRARY} PACKAGES jansson libisal libpcre2-8 libutf8proc zlib)
