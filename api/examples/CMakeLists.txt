dormouse_program(first_example SOURCES first.cc PRIVATE dormouse::host)
dormouse_program(poll_example SOURCES poll_loop.cc PRIVATE dormouse::store)
dormouse_program(saga_example SOURCES saga.cc PRIVATE dormouse::host)
dormouse_program(delay_example SOURCES delay.cc PRIVATE dormouse::host)
