td_library(td_test_support USES td_base PACKAGES criterion)
target_compile_definitions(td_test_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_options(td_test_support INTERFACE
    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=strdup
    LINKER:--wrap=write,--wrap=fsync,--wrap=rename,--wrap=pthread_create
    LINKER:--undefined=fault_arm)

# Functions that Criterion needs replaced in some builds. As objects, they win over any library's.
add_library(td_criterion_execve OBJECT criterion/execve.c)
add_library(td_criterion_rand_r OBJECT criterion/rand_r.c)
target_sources(td_test_support INTERFACE $<TARGET_OBJECTS:td_criterion_rand_r>)
if(CMAKE_CROSSCOMPILING)
    target_sources(td_test_support INTERFACE $<TARGET_OBJECTS:td_criterion_execve>)
endif()

add_library(kill_at MODULE preload/kill_at.c)
set_target_properties(kill_at PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
