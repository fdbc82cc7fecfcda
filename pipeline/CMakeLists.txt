td_library(td_pipeline USES td_base td_record td_codec)
td_subfolders()
