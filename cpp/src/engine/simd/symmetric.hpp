#pragma once

#include "engine/simd/coarse.hpp"

namespace lambdapath::engine {

// A row stride that suits the kernel: whole cache lines, and an odd number of them, so that the
// rows of a strip do not compete for the same cache sets.
inline Index padded(Index size) { return (divide_up(size, kLanes) | 1) * kLanes; }

// A symmetric matrix. It is summed in its lower triangle, and then mirrored.
template <typename T>
struct Symmetric {
  Index size = 0;
  Index stride = 0;
  Buffer<T> values;

  Symmetric() = default;
  explicit Symmetric(Index size) : size(size), stride(padded(size)), values(size * stride) {}

  template <typename Other>
  explicit Symmetric(const Symmetric<Other>& other)
      : size(other.size), stride(other.stride), values(other.values.begin(), other.values.end()) {}

  T& operator()(Index i, Index j) { return values[i * stride + j]; }
  const T& operator()(Index i, Index j) const { return values[i * stride + j]; }

  // For rows [first, last) of the lower triangle.
  void add_rows(const Symmetric& other, Index first, Index last) {
    for (Index i = first; i < last; ++i) {
      T* sum = &(*this)(i, 0);
      const T* part = &other(i, 0);
      vector_loop(i + 1, [&](Index j) { sum[j] += part[j]; });
    }
  }

  // Adds Y'Y to the lower triangle. Y has `rows` rows, with this matrix's stride. A matrix of
  // floats gets the square of Y rounded to 16 bits, by way of `coarse`.
  void add_square_of(const T* y, Index rows, Coarse& coarse, Prefetcher& ahead) {
    constexpr Index strip = 128 / sizeof(T);
    if constexpr (std::is_same_v<T, float>) coarse.assign({y, stride}, rows);
    for (Index first = 0; first < size; first += strip) {
      const Index width = std::min(strip, divide_up(size - first, kLanes) * kLanes);
      const Rows out{&(*this)(first, first), stride};
      if constexpr (std::is_same_v<T, float>) {
        coarse.add_cross_product(first, size, coarse, first, width, out, ahead);
      } else {
        multiply_add(Left{y + first, Fixed<1>{}, stride}, size - first, rows, width,
                     Rows{y + first, stride}, out, ahead);
      }
    }
  }

  // Copies rows [first, last) of the lower triangle to the upper. kLanes rows at a time are
  // quickest.
  void mirror(Index first, Index last) {
    for (Index j = 0; j < last; ++j) {
      for (Index i = std::max(first, j + 1); i < last; ++i) (*this)(j, i) = (*this)(i, j);
    }
  }
};

}  // namespace lambdapath::engine
