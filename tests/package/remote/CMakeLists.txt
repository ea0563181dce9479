# A user's project that serves a store. ../run copies it out of the checkout.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

find_package(dormouse 0.1 REQUIRED COMPONENTS remote)
add_executable(served served.cc)
target_link_libraries(served PRIVATE dormouse::remote)
