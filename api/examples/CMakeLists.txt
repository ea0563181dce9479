dormouse_program(first_example SOURCES first.cc PRIVATE dormouse::host)
