# An application's project. It uses an installed lambdapath, or the checkout LAMBDAPATH_SOURCE_DIR.
cmake_minimum_required(VERSION 3.21)
project(lambdapath_example LANGUAGES CXX)

if(LAMBDAPATH_SOURCE_DIR)
  add_subdirectory("${LAMBDAPATH_SOURCE_DIR}" lambdapath)
else()
  find_package(lambdapath REQUIRED)
endif()

add_executable(classify classify.cpp)
target_link_libraries(classify PRIVATE lambdapath::lambdapath)

enable_testing()
add_test(NAME classify COMMAND classify)
set_tests_properties(classify PROPERTIES PASS_REGULAR_EXPRESSION "Held-out error 0\\.[012]")
