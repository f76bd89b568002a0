cmake_minimum_required(VERSION 3.21)
project(lambdapath_bench LANGUAGES CXX)

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_subdirectory(../.. lambdapath EXCLUDE_FROM_ALL)

add_library(fit_binomial MODULE fit_binomial.cpp)
target_link_libraries(fit_binomial PRIVATE lambdapath::lambdapath)
