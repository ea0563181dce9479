# A user's project. ../run copies it out of the checkout, with the first example.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

if(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(dormouse GIT_REPOSITORY ${GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(dormouse)
else()
  find_package(dormouse 0.1 REQUIRED)
endif()

add_executable(first first.cc)
target_link_libraries(first PRIVATE dormouse::host dormouse::store dormouse::config)
