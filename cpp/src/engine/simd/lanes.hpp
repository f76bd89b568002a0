// The engine solves kLanes lambdas at once. Every number that depends on lambda is stored as
// adjacent "lanes", so that one vector instruction serves them all and X is read once for all.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <limits>
#include <vector>

#include "lambdapath/errors.hpp"

#if defined(__clang__)
#define LAMBDAPATH_INDEPENDENT _Pragma("clang loop vectorize(assume_safety) unroll(disable)")
#elif defined(__GNUC__)
// Too few to unroll a loop over lanes before it is vectorised, and enough to do so after.
#define LAMBDAPATH_INDEPENDENT _Pragma("GCC ivdep") _Pragma("GCC unroll 4")
#else
#define LAMBDAPATH_INDEPENDENT __pragma(loop(ivdep))
#endif

// Hot loops must be inlined whole to stay in registers. With assertions, that takes minutes to
// compile.
#if defined(__GNUC__) && defined(NDEBUG)
#define LAMBDAPATH_FLATTEN __attribute__((flatten))
#else
#define LAMBDAPATH_FLATTEN
#endif

namespace lambdapath::engine {

constexpr int kLanes = 16;     // One AVX-512 register of floats.
constexpr int kHalfLanes = 8;  // A pass over X takes half as long when no more lanes are in use.
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

// Rows in a block of a pass: a multiple of every kernel's height that is not a power of two, which
// would crowd cache sets.
constexpr Index kBlockRows = 112;

// Variables that a thread takes at a time, in a loop over a table.
constexpr Index kTaskVariables = 256;

// Of a unit. Smaller numbers would breed slow subnormal floats.
constexpr double kNegligible = 1e-24;

template <typename T>
using Lanes = Eigen::Array<T, kLanes, 1>;
using Wide = Lanes<double>;
using Half = Eigen::Array<double, kHalfLanes, 1>;

// One Lanes for each variable (or row). Class k of column j is variable j * K + k.
template <typename T>
using Table = std::vector<Lanes<T>>;

template <typename T>
using Buffer = std::vector<T, Eigen::aligned_allocator<T>>;

template <typename T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

template <typename Container>
Index length(const Container& container) {
  return static_cast<Index>(container.size());
}

constexpr Index divide_up(Index count, Index step) { return (count + step - 1) / step; }

template <typename T>
void set_zero(Table<T>& table, Index size) {
  table.assign(size, Lanes<T>::Zero());
}

// Calls body(0), ..., body(count - 1), which must be independent, as a vector loop.
template <typename Body>
EIGEN_ALWAYS_INLINE void vector_loop(Index count, const Body& body) {
  LAMBDAPATH_INDEPENDENT
  for (Index i = 0; i < count; ++i) body(i);
}

template <typename Body>
EIGEN_ALWAYS_INLINE void for_lanes(const Body& body) {
  vector_loop(kLanes, body);
}

// Eigen's cast between float and double is scalar.
template <typename To, typename From>
EIGEN_ALWAYS_INLINE Lanes<To> converted(const Lanes<From>& lanes) {
  Lanes<To> result;
  for_lanes([&](Index l) { result[l] = static_cast<To>(lanes[l]); });
  return result;
}

// These take values, where std::min and std::max take references, which can defeat vectorisation.
template <typename T>
EIGEN_ALWAYS_INLINE T lesser(T a, T b) {
  return a < b ? a : b;
}
template <typename T>
EIGEN_ALWAYS_INLINE T greater(T a, T b) {
  return a > b ? a : b;
}
template <typename T>
EIGEN_ALWAYS_INLINE T clip(T value, T low, T high) {
  return lesser(greater(value, low), high);
}

template <typename T>
EIGEN_ALWAYS_INLINE bool any_nonzero(const Lanes<T>& lanes) {
  using Packet = typename Eigen::internal::packet_traits<T>::type;
  constexpr int size = Eigen::internal::packet_traits<T>::size;
  Packet most = Eigen::internal::pabs(Eigen::internal::ploadu<Packet>(lanes.data()));
  for (int l = size; l < kLanes; l += size)
    most = Eigen::internal::por(
        most, Eigen::internal::pabs(Eigen::internal::ploadu<Packet>(lanes.data() + l)));
  return Eigen::internal::predux_any(
      Eigen::internal::pcmp_lt_or_nan(Eigen::internal::pzero(most), most));
}

// Overwrites the lanes of `target` where `chosen` is not 0.
template <typename T>
EIGEN_ALWAYS_INLINE void blend(Lanes<T>& target, const Lanes<T>& chosen, const Lanes<T>& source) {
  for_lanes([&](Index l) {
    const T kept = target[l], taken = source[l];
    target[l] = chosen[l] != 0 ? taken : kept;
  });
}

inline Table<double> difference(Table<double> to, const Table<double>& from) {
  for (Index v = 0; v < length(to); ++v) to[v] -= from[v];
  return to;
}

// term(0) + ... + term(count - 1), in four sums that take turns, which hides the latency.
template <typename T, typename Term>
EIGEN_ALWAYS_INLINE Lanes<T> sum_of(Index count, const Term& term) {
  Lanes<T> first = Lanes<T>::Zero(), second = first, third = first, fourth = first;
  Index i = 0;
  for (; i + 4 <= count; i += 4) {
    first += term(i);
    second += term(i + 1);
    third += term(i + 2);
    fourth += term(i + 3);
  }
  for (; i < count; ++i) first += term(i);
  return (first + second) + (third + fourth);
}

template <typename T>
LAMBDAPATH_FLATTEN Lanes<T> dot(const Table<T>& a, const Table<T>& b) {
  Lanes<T> sum = Lanes<T>::Zero();
  for (Index v = 0; v < length(a); ++v) sum += a[v] * b[v];
  return sum;
}

}  // namespace lambdapath::engine
