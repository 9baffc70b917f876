add_subdirectory(unit)
add_subdirectory(kernels)
add_subdirectory(rig)
add_subdirectory(fuzz)
