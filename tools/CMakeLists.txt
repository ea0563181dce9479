add_subdirectory(terminal)
add_subdirectory(workload)
add_subdirectory(cli)
