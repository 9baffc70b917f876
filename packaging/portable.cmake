# A toolchain file for programs that need nothing of the host but glibc. scripts/fetch-toolchain
# fills the folder that it names.
get_filename_component(toolchain ${CMAKE_CURRENT_LIST_DIR}/../build/toolchain ABSOLUTE)

set(CMAKE_CXX_COMPILER ${toolchain}/gcc/bin/x86_64-conda-linux-gnu-g++)
set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})

# None of this machine's headers or libraries.
set(CMAKE_FIND_ROOT_PATH ${toolchain}/libraries)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(CMAKE_PREFIX_PATH ${toolchain}/libraries/usr)
set(ENV{PKG_CONFIG_LIBDIR} ${toolchain}/libraries/usr/lib/pkgconfig)

set(CMAKE_CXX_FLAGS_INIT "-fPIE -fstack-protector-strong -D_FORTIFY_SOURCE=2 -ffunction-sections")
set(CMAKE_CUDA_FLAGS_INIT "-Xcompiler=-fPIE")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static-libstdc++ -static-libgcc -Wl,-z,relro,-z,now,--gc-sections,--as-needed")
# What a static SQLite needs, where glibc is older than 2.34.
set(CMAKE_CXX_STANDARD_LIBRARIES "-lpthread -ldl")
