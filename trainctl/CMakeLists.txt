file(GLOB sources CONFIGURE_DEPENDS *.c *.h predict/*.c predict/*.h check/*.[ch] init/*.[ch]
     report/*.[ch])
file(GLOB commands CONFIGURE_DEPENDS commands/*.c)

# commands/NAME.c defines command_NAME.
foreach(command ${commands})
    get_filename_component(name ${command} NAME_WE)
    string(APPEND declarations "extern const struct command command_${name};\n")
    string(APPEND rows "    &command_${name},\n")
endforeach()
file(CONFIGURE OUTPUT command_table.c CONTENT [[
#include "trainctl/command.h"

@declarations@
const struct command *const commands[] = {
@rows@    NULL,
};
]] @ONLY)

add_subdirectory(hub)
add_executable(trainctl ${sources} ${commands} ${CMAKE_CURRENT_BINARY_DIR}/command_table.c)
target_link_libraries(trainctl PRIVATE td_events resolv) # glibc keeps base64 in libresolv
target_link_libraries(trainctl PRIVATE td_control td_session td_export td_hub)

# Only its headers: serve/server.c loads the library when it is needed.
pkg_check_modules(libmicrohttpd REQUIRED QUIET libmicrohttpd)
target_include_directories(trainctl SYSTEM PRIVATE ${libmicrohttpd_INCLUDE_DIRS})
file(GLOB serving CONFIGURE_DEPENDS serve/*.[ch])
target_sources(trainctl PRIVATE ${serving})

install(TARGETS trainctl COMPONENT trainerd)
