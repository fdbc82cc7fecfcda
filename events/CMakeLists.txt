td_library(td_events USES td_base td_record td_codec)

# Only stb's header-only font is used, so nothing of stb is linked here.
pkg_check_modules(stb_font REQUIRED QUIET stb)
target_include_directories(td_events SYSTEM PRIVATE ${stb_font_INCLUDE_DIRS})
