add_executable(lambdapath_tests tests.cpp)
target_link_libraries(lambdapath_tests PRIVATE lambdapath::lambdapath)

foreach(level IN LISTS LAMBDAPATH_ISA_LEVELS)
  foreach(group optimality folds refusals cancellation)
    add_test(NAME ${group}-${level} COMMAND lambdapath_tests ${group})
    set_tests_properties(${group}-${level} PROPERTIES ENVIRONMENT LAMBDAPATH_ISA=${level})
  endforeach()
endforeach()
