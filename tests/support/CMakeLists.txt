td_library(td_test_support USES td_base PACKAGES criterion)
target_compile_definitions(td_test_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_options(td_test_support INTERFACE
    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=strdup
    LINKER:--wrap=write,--wrap=fsync,--wrap=rename,--wrap=pthread_create
    LINKER:--undefined=fault_arm)

# Other builds only compile it, for the linters.
add_library(td_emulated OBJECT emulated/execve.c)
if(CMAKE_CROSSCOMPILING)
    target_sources(td_test_support INTERFACE $<TARGET_OBJECTS:td_emulated>)
endif()
