# The tile shapes of avx512 and neon in portable vector types, and the instructions for bfloat16
# in plain C, so that any CPU tests them.
add_library(td_test_kernel_sets STATIC sets/sets.c)
td_kernel_set(td_test_kernel_sets avx512_shape 16 32 -O0 -Wno-psabi)
td_kernel_set(td_test_kernel_sets neon_shape 4 32 -O0)
td_kernel_set(td_test_kernel_sets bf16_model 16 32 -O0 -Wno-psabi -DKERNEL_BFLOAT16)
target_link_libraries(td_test_kernel_sets PUBLIC td_kernels)
target_compile_definitions(td_test_kernel_sets PRIVATE $<$<BOOL:${CMAKE_CROSSCOMPILING}>:EMULATED>)

td_unit_tests(kernels td_test_kernel_sets)
td_subfolders()
