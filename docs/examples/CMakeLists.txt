# What ./dev demo builds.
cmake_minimum_required(VERSION 3.21...4.4)
project(demo CXX)
add_subdirectory(../.. ixform)
add_executable(demo demo.cc)
target_link_libraries(demo ixform::storage)
