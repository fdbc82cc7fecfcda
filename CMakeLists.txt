cmake_minimum_required(VERSION 3.20)
project(trainerd VERSION 1.1.0 LANGUAGES C
        DESCRIPTION "Training daemon for image classification, segmentation and restoration")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(TRAINERD_WERROR "Treat compiler warnings as errors" OFF)
option(TRAINERD_TESTS "Build the tests, if Criterion is installed" ON)
set(TRAINERD_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS_RELEASE "-O2") # assertions stay on
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wformat=2 -Wundef -Wstrict-prototypes
                    -Wmissing-prototypes -Wwrite-strings -Wpointer-arith -Wfloat-conversion
                    -fstack-protector-strong -fno-math-errno
                    $<$<BOOL:${TRAINERD_WERROR}>:-Werror>)
add_link_options(LINKER:--as-needed,-z,relro,-z,now)
if(TRAINERD_SANITIZE)
    # Reports need only the lines. Instrumented code compiles twice as fast at -O1.
    add_compile_options(-O1 -g1 -fsanitize=${TRAINERD_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${TRAINERD_SANITIZE})
endif()
include_directories(${PROJECT_SOURCE_DIR})

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
include(GNUInstallDirs)
include(scripts/targets.cmake)

foreach(folder base pipeline model events config session daemon trainctl systemd scripts)
    add_subdirectory(${folder})
endforeach()
if(TRAINERD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
