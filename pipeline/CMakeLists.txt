td_library(td_pipeline FOLDERS target USES td_base td_record td_codec PACKAGES jansson)
# Batches have the same bits on every CPU, so no multiply and add may be fused.
target_compile_options(td_pipeline PRIVATE -ffp-contract=off)
set_source_files_properties(augment.c bicubic.c decoder.c noise.c render.c scaling.c
                            PROPERTIES COMPILE_OPTIONS -O3)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64) # 64-bit CPUs that lack the instruction ignore it
    set_source_files_properties(feeder.c PROPERTIES COMPILE_OPTIONS -mprfchw)
endif()
td_subfolders()
