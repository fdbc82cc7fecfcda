# What is installed besides the programs. scripts/package makes a .deb of each component.

# All that `cmake --install` needs, and none of the tests.
add_custom_target(installed)
foreach(target trainerd trainctl trainerd-mpi)
    if(TARGET ${target})
        add_dependencies(installed ${target})
    endif()
endforeach()

install(FILES trainerd@.timer DESTINATION lib/systemd/system COMPONENT trainerd)
install(FILES sysusers.conf RENAME trainerd.conf DESTINATION lib/sysusers.d COMPONENT trainerd)
foreach(program trainctl trainerd)
    install(FILES completion.bash RENAME ${program}
            DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT trainerd)
endforeach()

# The examples that read from data/ stay behind, since only scripts/demo makes that.
file(GLOB examples CONFIGURE_DEPENDS ../config/examples/*.conf ../config/examples/*.csv)
foreach(example ${examples})
    file(STRINGS ${example} made_data REGEX "^train *= *data/")
    if(NOT made_data)
        install(FILES ${example}
                DESTINATION ${CMAKE_INSTALL_DATADIR}/trainerd/examples COMPONENT trainerd)
    endif()
endforeach()

install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs
        DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT trainerd)
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*.md)
install(FILES ${pages} DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT trainerd)

configure_file(install.cmake.in install.cmake @ONLY)
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/install.cmake COMPONENT trainerd)

find_program(SCDOC scdoc)
if(NOT SCDOC)
    message(STATUS "scdoc is not installed: the man pages are not built")
    return()
endif()

# td_man_page(NAME SECTION COMPONENT): from man/NAME.SECTION.scd.
function(td_man_page name section component)
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/man/${name}.${section}.scd)
    set(page ${CMAKE_CURRENT_BINARY_DIR}/${name}.${section})
    add_custom_command(OUTPUT ${page} COMMAND ${SCDOC} < ${source} > ${page} DEPENDS ${source})
    add_custom_target(man_${name} ALL DEPENDS ${page})
    add_dependencies(installed man_${name})
    install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section} COMPONENT ${component})
endfunction()

td_man_page(trainerd 8 trainerd)
td_man_page(trainctl 1 trainerd)
td_man_page(trainerd.conf 5 trainerd)
td_man_page(trainerd-data 5 trainerd)
td_man_page(trainerd-run 5 trainerd)
if(TARGET trainerd-mpi)
    td_man_page(trainerd-mpi 8 trainerd-mpi)
endif()
