td_library(td_hub USES td_pretrained ${CMAKE_DL_LIBS} PACKAGES libmd)

# Only its headers: http.c loads the library when it is needed.
pkg_check_modules(libcurl REQUIRED QUIET libcurl)
target_include_directories(td_hub SYSTEM PRIVATE ${libcurl_INCLUDE_DIRS})
