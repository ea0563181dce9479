add_subdirectory(workload)
add_subdirectory(cli)
