td_library(td_control USES td_base PACKAGES jansson libuv)
target_compile_definitions(td_control PUBLIC
                           TRAINERD_JOBS_DIR="/etc/trainerd" TRAINERD_STATE_DIR="/var/lib/trainerd"
                           TRAINERD_MODELS_DIR="/var/cache/trainerd")
