cmake_minimum_required(VERSION 3.21)
project(lambdapath VERSION 0.1.0 LANGUAGES CXX)

option(LAMBDAPATH_BUILD_PYTHON "Build the Python extension, as pip does" OFF)
option(LAMBDAPATH_BUILD_TESTS "Build the C++ tests" OFF)
set(LAMBDAPATH_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
if(LAMBDAPATH_SANITIZE)
  add_compile_options(-fsanitize=${LAMBDAPATH_SANITIZE} -fno-sanitize-recover=all -UNDEBUG -O1 -g1)
  add_link_options(-fsanitize=${LAMBDAPATH_SANITIZE})
endif()

# The suffix is where the cmeel-eigen wheel puts Eigen.
find_package(Eigen3 REQUIRED NO_MODULE PATH_SUFFIXES cmeel.prefix/share/eigen3/cmake)
find_package(Threads REQUIRED)
include(GNUInstallDirs)

function(lambdapath_configure target)
  target_compile_features(${target} PUBLIC cxx_std_17)
  target_include_directories(${target} PRIVATE
    "${PROJECT_SOURCE_DIR}/cpp/include" "${PROJECT_SOURCE_DIR}/cpp/src")
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden INTERPROCEDURAL_OPTIMIZATION OFF)
  target_compile_options(${target} PRIVATE "$<IF:$<CXX_COMPILER_ID:MSVC>,/W3,-Wall;-Wextra;-Wno-ignored-attributes>")
endfunction()

file(GLOB library_sources CONFIGURE_DEPENDS cpp/src/api/*.cpp cpp/src/threads/*.cpp)
add_library(lambdapath STATIC ${library_sources})
add_library(lambdapath::lambdapath ALIAS lambdapath)
lambdapath_configure(lambdapath)
target_include_directories(lambdapath INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_link_libraries(lambdapath PUBLIC Eigen3::Eigen Threads::Threads)
include(cpp/cmake/engine.cmake)

if(LAMBDAPATH_BUILD_PYTHON OR SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  pybind11_add_module(_engine NO_EXTRAS ${binding_sources})
  lambdapath_configure(_engine)
  target_link_libraries(_engine PRIVATE lambdapath)
endif()

if(SKBUILD)
  install(TARGETS _engine DESTINATION lambdapath)
else()
  include(CMakePackageConfigHelpers)
  set(config_dir "${CMAKE_INSTALL_LIBDIR}/cmake/lambdapath")
  write_basic_package_version_file(lambdapathConfigVersion.cmake COMPATIBILITY SameMinorVersion)
  install(TARGETS lambdapath EXPORT lambdapathTargets)
  install(DIRECTORY cpp/include/ TYPE INCLUDE)
  install(EXPORT lambdapathTargets NAMESPACE lambdapath:: DESTINATION "${config_dir}")
  install(FILES cpp/cmake/lambdapathConfig.cmake
    "${CMAKE_CURRENT_BINARY_DIR}/lambdapathConfigVersion.cmake" DESTINATION "${config_dir}")
endif()

if(LAMBDAPATH_BUILD_TESTS)
  enable_testing()
  add_subdirectory(cpp/tests)
endif()
