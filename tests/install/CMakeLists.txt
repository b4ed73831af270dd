# A project of its own, which knows Fourlane only as an installed package.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

find_package(fourlane 0.1 REQUIRED)
add_executable(graph ../../examples/graph.cpp)
target_link_libraries(graph PRIVATE fourlane::fourlane)
