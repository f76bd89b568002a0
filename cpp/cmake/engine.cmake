# Compiles the engine once for each instruction set, and adds the copies to the library.
#
# The copies share inline functions (Eigen's and the standard library's), of which a linker keeps one
# at random: perhaps the AVX-512 one. So each copy is sealed into a single object that exports only
# its entry point. That needs ELF and GNU-style tools; elsewhere, and on Arm, there is one engine.

set(flags_baseline "")
set(flags_avx2 -mavx2 -mfma)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512vl -mavx512dq -mavx512bw -mavx512vnni
  -mprefer-vector-width=512)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
  # Otherwise lanes are copied 16 bytes at a time, and the next load of a whole register stalls.
  list(APPEND flags_avx2 -mmove-max=256 -mstore-max=256)
endif()

if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF" AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|amd64|AMD64")
  set(can_seal ON)
  set(levels baseline avx2 avx512)
else()
  set(can_seal OFF)
  set(levels baseline)
endif()
set(LAMBDAPATH_ISA_LEVELS "${levels}" CACHE STRING "The engines to build: baseline, avx2, avx512")
list(LENGTH LAMBDAPATH_ISA_LEVELS level_count)

file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/cpp/src/engine/*.cpp")

foreach(level IN LISTS LAMBDAPATH_ISA_LEVELS)
  set(engine lambdapath_engine_${level})
  add_library(${engine} OBJECT ${engine_sources})
  lambdapath_configure(${engine})
  target_link_libraries(${engine} PRIVATE Eigen3::Eigen)
  target_compile_definitions(${engine} PRIVATE LAMBDAPATH_ENGINE_ENTRY=${engine}
    Eigen=LambdapathEigen_${level} EIGEN_DONT_PARALLELIZE EIGEN_MPL2_ONLY
    EIGEN_MAX_ALIGN_BYTES=64)  # So that no row of lanes straddles two cache lines.
  target_compile_options(${engine} PRIVATE ${flags_${level}})
  if(NOT MSVC)
    # None of these changes a result's meaning; they let loops with selections vectorise.
    target_compile_options(${engine} PRIVATE
      -fno-math-errno -fno-trapping-math -ffp-contract=fast -fno-lto
      $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique -Wno-maybe-uninitialized -Wno-uninitialized>
      $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed -Wno-bitwise-instead-of-logical
        -Wno-bitwise-conditional-parentheses>)
  endif()
  if(NOT LAMBDAPATH_SANITIZE)
    # An application's debug build should not get a hundred times slower fits.
    target_compile_definitions(${engine} PRIVATE NDEBUG)
    target_compile_options(${engine} PRIVATE $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O3>)
  endif()
  string(TOUPPER ${level} upper)
  target_compile_definitions(lambdapath PRIVATE LAMBDAPATH_HAS_${upper})

  if(can_seal AND level_count GREATER 1)
    set(sealed "${CMAKE_CURRENT_BINARY_DIR}/${engine}.o")
    add_custom_command(OUTPUT "${sealed}"
      COMMAND "${CMAKE_LINKER}" -r --force-group-allocation $<TARGET_OBJECTS:${engine}> -o "${sealed}"
      COMMAND "${CMAKE_OBJCOPY}" --keep-global-symbol=${engine} "${sealed}"
      DEPENDS ${engine} $<TARGET_OBJECTS:${engine}>
      COMMAND_EXPAND_LISTS VERBATIM)
    target_sources(lambdapath PRIVATE "${sealed}")
  else()
    target_sources(lambdapath PRIVATE $<TARGET_OBJECTS:${engine}>)
  endif()
endforeach()
