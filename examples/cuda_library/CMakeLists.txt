# A library that is not reproducible. docs/guides/cmake-cuda.md finds out why, and mends it.
cmake_minimum_required(VERSION 3.24)
set(CMAKE_CUDA_ARCHITECTURES 90)
project(scale LANGUAGES CXX CUDA)

add_library(scale STATIC scale.cu version.cpp)
