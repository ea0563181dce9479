# A user's project in C alone. ../run copies it out of the checkout, with the guide's program.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES C)

find_package(dormouse 0.1 REQUIRED COMPONENTS c)

add_executable(first first.c)
target_link_libraries(first PRIVATE dormouse::c)
