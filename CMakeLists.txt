cmake_minimum_required(VERSION 3.25)
project(dormouse VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Embedded store for sleeping workflow instances")

option(DORMOUSE_TOOLS "Build the dormouse program" ${PROJECT_IS_TOP_LEVEL})
option(DORMOUSE_C "Build libdormouse.so, the C interface" ${PROJECT_IS_TOP_LEVEL})
option(DORMOUSE_REMOTE "Build dormouse::remote, which needs gRPC" ${PROJECT_IS_TOP_LEVEL})
option(DORMOUSE_INSTALL "Make rules to install and package" ${PROJECT_IS_TOP_LEVEL})
option(DORMOUSE_TESTS "Build the tests" OFF)
option(DORMOUSE_BENCHMARKS "Build the benchmarks against other stores" OFF)

if(DORMOUSE_TESTS OR DORMOUSE_BENCHMARKS)
  set(DORMOUSE_TOOLS ON)
  set(DORMOUSE_C ON)
endif()
if(DORMOUSE_TOOLS)
  set(DORMOUSE_REMOTE ON)
endif()
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(absl REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# Gives one of our targets the language level, the warnings and the root for "engine/..." includes.
# `as_one` compiles it as one translation unit, which is quicker and lets the compiler inline across
# its files.
function(dormouse_configure target as_one)
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion
                                           -Wno-sign-conversion -Wnon-virtual-dtor)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  if(as_one AND NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    # In so large a unit, GCC would stop inlining even a Status's destructor. Letting it go on slows
    # the build, which pays only where every call passes.
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
    if(folder MATCHES "^(api/host|api/remote$|api/store|engine|format)")
      target_compile_options(${target} PRIVATE
        "$<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=200;--param=max-inline-insns-auto=40>")
    endif()
  endif()
endfunction()

# Defines the library dormouse::<name>, which is static unless it is SHARED.
function(dormouse_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "AS_ONE;SHARED" "" "SOURCES;PUBLIC;PRIVATE")
  if(arg_SHARED)
    add_library(dormouse_${name} SHARED ${arg_SOURCES})
  else()
    add_library(dormouse_${name} STATIC ${arg_SOURCES})
    target_compile_features(dormouse_${name} INTERFACE cxx_std_20)
  endif()
  set_target_properties(dormouse_${name} PROPERTIES EXPORT_NAME ${name})
  if(NOT PROJECT_IS_TOP_LEVEL AND NOT DORMOUSE_INSTALL)
    set_target_properties(dormouse_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
  add_library(dormouse::${name} ALIAS dormouse_${name})
  dormouse_configure(dormouse_${name} ${arg_AS_ONE})
  # It may end up in a shared library. Nothing may replace its functions, so calls stay direct.
  set_target_properties(dormouse_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(dormouse_${name} PRIVATE -fno-semantic-interposition)
  target_link_libraries(dormouse_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# Defines a program, which lands in bin/.
function(dormouse_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "AS_ONE" "" "SOURCES;PRIVATE")
  add_executable(${name} ${arg_SOURCES})
  dormouse_configure(${name} ${arg_AS_ONE})
  target_link_libraries(${name} PRIVATE ${arg_PRIVATE})
endfunction()

add_subdirectory(api)
add_subdirectory(timerwheel)
add_subdirectory(format)
add_subdirectory(engine)
if(DORMOUSE_TOOLS)
  add_subdirectory(tools)
endif()
if(DORMOUSE_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(DORMOUSE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(DORMOUSE_INSTALL)
  include(tools/package/install.cmake)
endif()
