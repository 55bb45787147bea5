# Both ways to use Heddle from CMake. docs/cmake.md has the commands that build this.

cmake_minimum_required(VERSION 3.20)
project(HeddleExample LANGUAGES CXX CUDA)

find_package(Heddle 0.1 REQUIRED)

# PTX files, for a program that loads them through the driver.
heddle_add_ptx(kernels SOURCES ../saxpy.ll blend.cu ARCH sm_90)

# An ordinary CUDA program, whose kernels pass through the plugin inside clang.
add_executable(blend blend.cu main.cu)
set_target_properties(blend PROPERTIES CUDA_ARCHITECTURES 90)
heddle_enable(blend)
