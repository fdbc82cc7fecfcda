td_library(td_kernels FOLDERS conv USES td_base)

# td_kernel_set(LIBRARY SET WIDTH REGISTERS [FLAG...]): compiles simd/ once more, into LIBRARY; with
# -DKERNEL_BFLOAT16, only the products and what feeds them.
# Only these objects get an instruction set's flags, so the programs start on any CPU.
function(td_kernel_set library set width registers)
    set(patterns *.c)
    if("-DKERNEL_BFLOAT16" IN_LIST ARGN)
        set(patterns bfloat16/*.c conv_product.c conv_rows.c winograd_inputs.c winograd_product.c)
    endif()
    list(TRANSFORM patterns PREPEND ${PROJECT_SOURCE_DIR}/model/kernels/simd/)
    file(GLOB sources CONFIGURE_DEPENDS ${patterns})
    add_library(td_kernels_${set} OBJECT ${sources})
    target_compile_definitions(td_kernels_${set} PRIVATE
                               KERNEL_SET=${set} VEC_WIDTH=${width} VEC_REGISTERS=${registers})
    target_compile_options(td_kernels_${set} PRIVATE -ffp-contract=off ${ARGN})
    if(TRAINERD_SANITIZE MATCHES fuzzer) # the fuzz targets link the kernels, but run none
        target_compile_options(td_kernels_${set} PRIVATE -O0 -fno-sanitize=all)
    endif()
    target_sources(${library} PRIVATE $<TARGET_OBJECTS:td_kernels_${set}>)
endfunction()

td_kernel_set(td_kernels portable 4 16)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    td_kernel_set(td_kernels avx2 8 16 -DKERNEL_AVX2 -mavx2 -mfma)
    set(avx512 -DKERNEL_AVX512 -mavx512f -mavx512vl -mavx512dq -mavx512bw -mfma)
    td_kernel_set(td_kernels avx512 16 32 ${avx512})
    td_kernel_set(td_kernels avx512_bf16 16 32 ${avx512} -DKERNEL_BFLOAT16 -mavx512bf16)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    # GCC's first scheduling pass hoists a tile's loads, which pushes sums out of their registers.
    td_kernel_set(td_kernels neon 4 32 -DKERNEL_NEON $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>)
endif()
