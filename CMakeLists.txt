# For add_subdirectory and FetchContent, with the same targets as the installed package has.
# docs/install.md lists them. Inlay itself is built and tested with Bazel.
cmake_minimum_required(VERSION 3.13...3.25)
project(inlay LANGUAGES NONE)

# A C++ project has chosen the MPI of its own language, so C is not given a chance to find another.
if(NOT CMAKE_CXX_COMPILER_LOADED)
  enable_language(C)
endif()
find_package(MPI QUIET)
include(tools/package/inlay-headers.cmake)
_inlay_add_header_targets("${PROJECT_SOURCE_DIR}/include" GLOBAL)
enable_language(C)

# The libraries are compiled only if a target links one.
function(_inlay_add_library name kind)
  add_library(inlay_${name} ${kind} EXCLUDE_FROM_ALL ${ARGN})
  add_library(inlay::${name} ALIAS inlay_${name})
  set_target_properties(inlay_${name} PROPERTIES C_STANDARD 11 POSITION_INDEPENDENT_CODE ON)
  target_compile_options(inlay_${name} PRIVATE -fno-semantic-interposition)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES AND NOT CMAKE_C_FLAGS MATCHES "(^| )-O")
    target_compile_options(inlay_${name} PRIVATE -O2)
  endif()
endfunction()

_inlay_add_library(linked STATIC runtime/library.c)
target_compile_definitions(inlay_linked PUBLIC INLAY_LINKED)
target_link_libraries(inlay_linked PUBLIC inlay::inlay)

if(TARGET inlay::mpi)
  _inlay_add_library(mpi_linked STATIC runtime/library.c)
  target_compile_definitions(inlay_mpi_linked PUBLIC INLAY_LINKED PRIVATE INLAYI_WITH_MPI)
  target_link_libraries(inlay_mpi_linked PUBLIC inlay::mpi)

  file(GLOB sources CONFIGURE_DEPENDS tools/pblas/*.c)
  _inlay_add_library(pblas SHARED ${sources})
  target_compile_definitions(inlay_pblas PRIVATE INLAYI_WITH_MPI)
  target_include_directories(inlay_pblas PRIVATE . INTERFACE include)
  target_link_libraries(inlay_pblas PRIVATE inlay_mpi_linked)
  # MPI keeps pointers to its functions, so it is never unloaded.
  target_link_options(inlay_pblas PRIVATE LINKER:-z,nodelete
                      "-Wl,--version-script=${PROJECT_SOURCE_DIR}/tools/pblas/exports.lds"
                      INTERFACE ${_inlay_pblas_link_options})
endif()

# In a checkout of its own, `cmake --install` is tools/install with the compilers that CMake found.
if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  if(NOT MPI_C_FOUND)
    set(MPI_C_COMPILER "")
  endif()
  install(CODE "
    execute_process(
      COMMAND env [[CC=${CMAKE_C_COMPILER}]] [[MPICC=${MPI_C_COMPILER}]] [[CFLAGS=${CMAKE_C_FLAGS}]]
              [[LDFLAGS=${CMAKE_EXE_LINKER_FLAGS}]] [[${PROJECT_SOURCE_DIR}/tools/install]]
              \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\"
      RESULT_VARIABLE status)
    if(NOT status EQUAL 0)
      message(FATAL_ERROR \"tools/install failed\")
    endif()")
endif()
