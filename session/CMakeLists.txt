td_library(td_session USES td_config td_import td_model td_checkpoint PACKAGES jansson)
