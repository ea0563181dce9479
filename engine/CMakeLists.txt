add_subdirectory(io)
add_subdirectory(journal)
add_subdirectory(storage)
add_subdirectory(rules)
add_subdirectory(schedule)
add_subdirectory(cache)
add_subdirectory(admin)
add_subdirectory(store)
add_subdirectory(offline)

# What a host links.
dormouse_library(store AS_ONE SOURCES admin.cc open.cc PUBLIC dormouse::api PRIVATE dormouse::offline)
