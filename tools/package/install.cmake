# The rules for `cmake --install` and for the .deb.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(templates ${CMAKE_CURRENT_LIST_DIR})
set(staged ${PROJECT_BINARY_DIR}/package)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/dormouse)
set(pc_folder ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# Adds to `archives` the static library `target` and those of ours that it needs, each ahead of what
# it needs, and to `others` the targets of other projects that they link.
function(dormouse_gather target)
  if(target IN_LIST archives)
    return()
  endif()
  get_property(links TARGET ${target} PROPERTY LINK_LIBRARIES)
  foreach(link IN LISTS links)
    if(link MATCHES "^dormouse::(.*)")
      dormouse_gather(dormouse_${CMAKE_MATCH_1})
    elseif(NOT link MATCHES "BUILD_INTERFACE" AND NOT link IN_LIST others)
      list(APPEND others ${link})
    endif()
  endforeach()
  list(PREPEND archives ${target})
  return(PROPAGATE archives others)
endfunction()

# Installs `name`.pc, whose paths are relative to itself so that the prefix can be moved.
function(dormouse_install_pc name description requires libs)
  file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
       ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(${templates}/dormouse.pc.in ${staged}/${name}.pc @ONLY)
  install(FILES ${staged}/${name}.pc DESTINATION ${pc_folder})
endfunction()

# Installs dormouse-`name`.pc, for dormouse::`name`.
function(dormouse_install_static_pc name description)
  set(archives)
  set(others)
  dormouse_gather(dormouse_${name})
  set(modules)
  foreach(other IN LISTS others)
    if(other MATCHES "^PkgConfig::(.*)")
      list(APPEND modules ${${CMAKE_MATCH_1}_MODULE_NAME})
    elseif(other MATCHES "^absl::(.*)")
      list(APPEND modules absl_${CMAKE_MATCH_1})
    elseif(other STREQUAL ZLIB::ZLIB)
      list(APPEND modules zlib)
    elseif(NOT other STREQUAL Threads::Threads)
      message(FATAL_ERROR "tools/package does not know how users would find ${other}")
    endif()
  endforeach()
  list(JOIN modules ", " requires)
  list(JOIN archives " -l" libs)
  dormouse_install_pc(dormouse-${name} "${description}" "${requires}" "-l${libs} -pthread")
endfunction()

# The C++ libraries. They are static, so their users link all that they do.
set(archives)
set(others)
foreach(name IN ITEMS store host config)
  dormouse_gather(dormouse_${name})
  dormouse_install_static_pc(${name} "the C++ library dormouse::${name}")
endforeach()
install(TARGETS ${archives} EXPORT dormouse-cxx INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT dormouse-cxx NAMESPACE dormouse:: DESTINATION ${cmake_folder})
install(DIRECTORY api/include/dormouse TYPE INCLUDE)

# Apart from the rest, so that only a project that asks for it needs gRPC.
if(DORMOUSE_REMOTE)
  dormouse_install_static_pc(remote "the C++ library dormouse::remote")
  install(TARGETS dormouse_remote dormouse_transport EXPORT dormouse-remote)
  install(EXPORT dormouse-remote NAMESPACE dormouse:: DESTINATION ${cmake_folder})
  install(FILES api/remote/dormouse.proto DESTINATION ${CMAKE_INSTALL_DATADIR}/dormouse)
endif()
if(DORMOUSE_C)
  install(TARGETS dormouse_c EXPORT dormouse-capi INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT dormouse-capi NAMESPACE dormouse:: DESTINATION ${cmake_folder})
  install(FILES api/include/dormouse.h TYPE INCLUDE)
  dormouse_install_pc(dormouse "the C interface" "" -ldormouse)
endif()
if(DORMOUSE_TOOLS)
  install(TARGETS dormouse)
  install(FILES tools/manage/dormouse-manage.service DESTINATION lib/systemd/system)
  install(FILES tools/manage/sysusers.conf DESTINATION lib/sysusers.d RENAME dormouse.conf)
endif()
install(DIRECTORY docs TYPE DOC)
install(FILES README.md TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)

# Each is the PREFIX=MODULE of a pkg_check_modules, which the CMake package repeats.
set(pc_checks)
foreach(other IN LISTS others)
  if(other MATCHES "^PkgConfig::(.*)")
    list(APPEND pc_checks ${CMAKE_MATCH_1}=${${CMAKE_MATCH_1}_MODULE_NAME})
  endif()
endforeach()
configure_file(${templates}/dormouse-config.cmake.in ${staged}/dormouse-config.cmake @ONLY)
write_basic_package_version_file(${staged}/dormouse-config-version.cmake
                                 COMPATIBILITY SameMinorVersion)
install(FILES ${staged}/dormouse-config.cmake ${staged}/dormouse-config-version.cmake
        DESTINATION ${cmake_folder})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The Dormouse authors")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION database)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
      "The dormouse program, the C library, and the C++ headers and static libraries.")
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
  # dpkg-shlibdeps adds what is needed to run. These are needed to link the static libraries.
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  string(JOIN ", " CPACK_DEBIAN_PACKAGE_DEPENDS libabsl-dev libmd-dev librocksdb-dev
         libtomlplusplus-dev libxxhash-dev pkgconf zlib1g-dev)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS libgrpc++-dev)  # To link dormouse::remote.
  include(CPack)
endif()
