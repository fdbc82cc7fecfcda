# Each C file here is a libFuzzer target, which scripts/fuzz builds and runs. Other builds only
# compile it, so that it meets the same warnings and linters as the rest.
file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    if(TRAINERD_SANITIZE MATCHES fuzzer)
        add_executable(fuzz_${name} ${source})
        target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
        set_target_properties(fuzz_${name} PROPERTIES
                              RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    else()
        add_library(fuzz_${name} OBJECT ${source})
    endif()
    target_compile_options(fuzz_${name} PRIVATE -Wno-missing-prototypes)
    target_link_libraries(fuzz_${name} PRIVATE td_config td_import td_checkpoint td_control
                          td_pretrained)
endforeach()
