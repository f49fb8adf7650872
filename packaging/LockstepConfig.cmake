# find_package(Lockstep) gives the program as Lockstep::lockstep, and this:
#
#   lockstep_check_compiles(TARGET [OPTION...])
#
# Each compile of the target then goes through `lockstep compile OPTION...`, before any launcher
# that it already has. It takes a Makefile or Ninja generator.

get_filename_component(Lockstep_EXECUTABLE "${CMAKE_CURRENT_LIST_DIR}/../../../bin/lockstep" ABSOLUTE)
if(NOT TARGET Lockstep::lockstep)
  add_executable(Lockstep::lockstep IMPORTED)
  set_target_properties(Lockstep::lockstep PROPERTIES IMPORTED_LOCATION "${Lockstep_EXECUTABLE}")
endif()

function(lockstep_check_compiles target)
  foreach(language C CXX CUDA HIP)
    get_property(earlier TARGET ${target} PROPERTY ${language}_COMPILER_LAUNCHER)
    set_property(TARGET ${target} PROPERTY ${language}_COMPILER_LAUNCHER
      "${Lockstep_EXECUTABLE}" compile ${ARGN} -- ${earlier})
  endforeach()
endfunction()
