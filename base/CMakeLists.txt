td_library(td_base USES Threads::Threads m PACKAGES libisal)
target_compile_definitions(td_base PUBLIC TRAINERD_VERSION="${PROJECT_VERSION}")
