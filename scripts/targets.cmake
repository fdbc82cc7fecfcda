# The shapes of target that every folder's CMakeLists.txt is written in.

# td_use_packages(TARGET PACKAGE...): links pkg-config packages.
function(td_use_packages target)
    foreach(package ${ARGN})
        pkg_check_modules(${package} REQUIRED QUIET IMPORTED_TARGET GLOBAL ${package})
        target_link_libraries(${target} PUBLIC PkgConfig::${package})
    endforeach()
endfunction()

# td_library(NAME [FOLDERS SUBFOLDER...] [USES TARGET...] [PACKAGES PACKAGE...])
# A static library of the C files and .proto files in this folder and the named subfolders.
# `a/b.proto` is included as "a/b.pb-c.h".
function(td_library name)
    cmake_parse_arguments(ARG "" "" "FOLDERS;USES;PACKAGES" ${ARGN})
    set(generated ${PROJECT_BINARY_DIR}/generated)
    add_library(${name} STATIC CMakeLists.txt)
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
    foreach(folder . ${ARG_FOLDERS})
        file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c ${folder}/*.h)
        target_sources(${name} PRIVATE ${sources})
        file(GLOB protos CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${folder}/*.proto)
        foreach(proto ${protos})
            find_program(PROTOC_C protoc-c REQUIRED)
            string(REPLACE .proto .pb-c stem ${generated}/${proto})
            add_custom_command(OUTPUT ${stem}.c ${stem}.h
                COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
                COMMAND ${PROTOC_C} --c_out=${generated} ${proto}
                DEPENDS ${PROJECT_SOURCE_DIR}/${proto}
                WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
            target_sources(${name} PRIVATE ${stem}.c ${stem}.h)
            target_include_directories(${name} SYSTEM PUBLIC ${generated})
            td_use_packages(${name} libprotobuf-c)
        endforeach()
    endforeach()
    target_link_libraries(${name} PUBLIC ${ARG_USES})
    td_use_packages(${name} ${ARG_PACKAGES})
endfunction()

# td_unit_tests(NAME LIBRARY...): the Criterion program test_NAME, from the C files in this folder.
function(td_unit_tests name)
    file(GLOB sources CONFIGURE_DEPENDS *.c)
    add_executable(test_${name} ${sources})
    target_link_libraries(test_${name} PRIVATE td_test_support ${ARGN})
    set_target_properties(test_${name} PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME ${name} COMMAND test_${name})
    set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "Tested: 0 ")
    if(name MATCHES "^(trainer|conv|model)$") # the longest start first
        set_tests_properties(${name} PROPERTIES COST 100)
    endif()
endfunction()

# td_subfolders(): adds every subfolder that has a CMakeLists.txt.
macro(td_subfolders)
    file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
    foreach(list ${lists})
        get_filename_component(folder ${list} DIRECTORY)
        add_subdirectory(${folder})
    endforeach()
endmacro()
