# Adds inlay::inlay for the headers in a folder, and inlay::mpi if an MPI for C or C++ has been found.
# The installed package and the checkout's CMakeLists.txt share this. A further argument is GLOBAL.
function(_inlay_add_header_targets folder)
  if(NOT TARGET inlay::inlay)
    add_library(inlay::inlay INTERFACE IMPORTED ${ARGN})
    target_include_directories(inlay::inlay INTERFACE "${folder}")
    target_link_libraries(inlay::inlay INTERFACE pthread dl m)
    # Only for languages that the project has: an older CMake refuses the others' features.
    if(CMAKE_C_COMPILER_LOADED)
      target_compile_features(inlay::inlay INTERFACE c_std_11)
    endif()
    if(CMAKE_CXX_COMPILER_LOADED)
      target_compile_features(inlay::inlay INTERFACE cxx_std_17)
    endif()
  endif()

  if(TARGET inlay::mpi)
    return()
  endif()
  foreach(language C CXX)
    if(MPI_${language}_FOUND)
      if(NOT TARGET inlay::mpi)
        add_library(inlay::mpi INTERFACE IMPORTED ${ARGN})
        target_link_libraries(inlay::mpi INTERFACE inlay::inlay)
      endif()
      target_link_libraries(inlay::mpi INTERFACE MPI::MPI_${language})
    endif()
  endforeach()
endfunction()

# The drop-in stays in a program that calls it only through ScaLAPACK, and finds a static BLACS.
set(_inlay_pblas_link_options -Wl,--no-as-needed,-u,blacs_gridinfo_,-u,blacs_get_)
