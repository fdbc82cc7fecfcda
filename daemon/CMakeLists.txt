td_subfolders()

add_executable(trainerd main.c)
target_link_libraries(trainerd PRIVATE td_loop)
install(TARGETS trainerd COMPONENT trainerd)
