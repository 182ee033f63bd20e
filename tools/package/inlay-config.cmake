# find_package(inlay) gives those of these targets that it can. To insist on one, name it in COMPONENTS.
#
#   inlay::inlay        <inlay/inlay.h>
#   inlay::mpi          <inlay/inlay_mpi.h>, with the MPI that CMake finds
#   inlay::linked       inlay::inlay, compiled once
#   inlay::mpi_linked   inlay::mpi, compiled once
#   inlay::pblas        the drop-in for ScaLAPACK programs
get_filename_component(_inlay_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
if(NOT TARGET inlay::mpi)
  find_package(MPI QUIET)
endif()
include("${CMAKE_CURRENT_LIST_DIR}/inlay-headers.cmake")
_inlay_add_header_targets("${_inlay_prefix}/include")

function(_inlay_import_library name file)
  if(NOT TARGET inlay::${name})
    add_library(inlay::${name} SHARED IMPORTED)
    set_target_properties(inlay::${name} PROPERTIES IMPORTED_LOCATION "${_inlay_prefix}/lib/${file}" ${ARGN})
  endif()
endfunction()

_inlay_import_library(linked libinlay.so
                      INTERFACE_COMPILE_DEFINITIONS INLAY_LINKED INTERFACE_LINK_LIBRARIES inlay::inlay)
# Only a tree that was installed with MPI has the drop-in.
if(EXISTS "${_inlay_prefix}/lib/libinlay_pblas.so")
  _inlay_import_library(pblas libinlay_pblas.so INTERFACE_INCLUDE_DIRECTORIES "${_inlay_prefix}/include"
                        INTERFACE_LINK_OPTIONS ${_inlay_pblas_link_options})
  if(TARGET inlay::mpi)
    _inlay_import_library(mpi_linked libinlay.so
                          INTERFACE_COMPILE_DEFINITIONS INLAY_LINKED INTERFACE_LINK_LIBRARIES inlay::mpi)
  endif()
endif()
unset(_inlay_prefix)

foreach(_inlay_component ${inlay_FIND_COMPONENTS})
  if(TARGET inlay::${_inlay_component})
    set(inlay_${_inlay_component}_FOUND TRUE)
  elseif(inlay_FIND_REQUIRED_${_inlay_component})
    set(inlay_FOUND FALSE)
    string(CONCAT inlay_NOT_FOUND_MESSAGE
           "No component '${_inlay_component}'. There are 'linked'; 'mpi', which needs find_package(MPI) "
           "for C or C++; 'pblas', which needs Inlay installed with MPI; and 'mpi_linked', which needs both.")
  endif()
endforeach()
