// The one dense product, C += A B, for a narrow B and C. Elements of A are broadcast one at a time,
// so A may have any layout, and nothing is repacked.
#pragma once

#include <type_traits>

#include "engine/simd/lanes.hpp"

namespace lambdapath::engine {

template <Index N>
using Fixed = std::integral_constant<Index, N>;

// Rows or columns lie a stride apart, at listed offsets, or at those that a function gives.
template <typename Offsets>
constexpr bool kIsStride = std::is_convertible_v<Offsets, Index>;

template <typename Offsets>
EIGEN_ALWAYS_INLINE Index offset_of(Index i, Offsets offsets) {
  if constexpr (kIsStride<Offsets>) {
    return i * offsets;
  } else if constexpr (std::is_pointer_v<Offsets>) {
    return offsets[i];
  } else {
    return offsets(i);
  }
}

// A(i, k) = values[offset_of(i, rows) + offset_of(k, columns)]. A Fixed stride saves registers.
template <typename A, typename RowOffsets, typename ColumnOffsets>
struct Left {
  const A* values;
  RowOffsets rows;
  ColumnOffsets columns;
};

template <typename A, typename RowOffsets, typename ColumnOffsets>
Left(const A*, RowOffsets, ColumnOffsets) -> Left<A, RowOffsets, ColumnOffsets>;

// Rows of B or C, `stride` elements apart.
template <typename T>
struct Rows {
  T* values;
  Index stride;
};

template <typename T>
Rows(T*, Index) -> Rows<T>;

EIGEN_ALWAYS_INLINE void prefetch([[maybe_unused]] const void* address) {
#if defined(__GNUC__)
  __builtin_prefetch(address, 0, 2);
#endif
}

// Asks for memory that the next product will need while this one keeps the arithmetic units busy:
// `runs` stretches of `run_bytes`, `stride_bytes` apart, at up to 128 `step_bytes` for each step.
class Prefetcher {
 public:
  Prefetcher() = default;
  Prefetcher(const void* first, Index runs, Index run_bytes, Index stride_bytes, Index step_bytes)
      : run_(static_cast<const char*>(first)),
        runs_(runs),
        run_bytes_(run_bytes),
        stride_bytes_(stride_bytes),
        half_step_(step_bytes / 2) {}

  EIGEN_ALWAYS_INLINE void step(const void* /*reading*/) {
    if (runs_ <= 0) return;
    prefetch(run_ + done_);
    prefetch(run_ + done_ + half_step_);
    done_ += 2 * half_step_;
    if (done_ > run_bytes_) {
      done_ = 0;
      if (--runs_ > 0) run_ += stride_bytes_;
    }
  }

 private:
  const char* run_ = nullptr;
  Index runs_ = 0;
  Index run_bytes_ = 0;
  Index stride_bytes_ = 0;
  Index half_step_ = 0;
  Index done_ = 0;
};

// For an A whose columns are too many and too scattered for the processor to follow by itself.
struct ReadAhead {
  static void step(const void* reading) { prefetch(static_cast<const char*>(reading) + 192); }
};

struct NoPrefetch {
  static void step(const void* /*reading*/) {}
};

namespace kernel {

namespace simd = Eigen::internal;

// Half of 32 registers, or three quarters of 16, hold sums.
constexpr int kAccumulators = EIGEN_ARCH_DEFAULT_NUMBER_OF_REGISTERS >= 32 ? 16 : 12;

template <typename Body, int... I>
EIGEN_ALWAYS_INLINE void unrolled(std::integer_sequence<int, I...> /*indices*/, const Body& body) {
  (body(Fixed<I>{}), ...);
}

// One register of sums, for a B with elements of type T.
template <typename T>
struct Arithmetic {
  using Sum = typename simd::packet_traits<T>::type;
  static constexpr Index kSize = simd::packet_traits<T>::size;

  static Sum zero() { return simd::pset1<Sum>(0); }
  static Sum add(const Sum& sum, T a, const T* b) {
    return simd::pmadd(simd::pset1<Sum>(a), simd::ploadu<Sum>(b), sum);
  }
  static void add_to(const Rows<T>& c, Index i, Index j, const Sum& sum) {
    T* out = c.values + i * c.stride + j;
    simd::pstoreu(out, simd::padd(simd::ploadu<Sum>(out), sum));
  }
};

// Rows [first, last) and `Packets` registers of columns from `column`, `Height` rows at a time.
template <int Height, int Packets, typename L, typename T, typename C, typename Ahead>
EIGEN_ALWAYS_INLINE void strip(const L& a, Index first, Index last, Index column, Index depth,
                               Rows<const T> b, const C& c, Ahead& ahead) {
  using Math = Arithmetic<T>;
  constexpr auto tile = std::make_integer_sequence<int, Height * Packets>{};
  for (; first + Height <= last; first += Height) {
    constexpr bool strided = kIsStride<decltype(a.rows)>;  // Then one pointer serves all rows.
    const auto* corner = a.values + (strided ? offset_of(first, a.rows) : 0);
    typename Math::Sum sums[Height * Packets];
    unrolled(tile, [&](auto t) { sums[t] = Math::zero(); });
    for (Index k = 0; k < depth; ++k) {
      const auto* left = corner + offset_of(k, a.columns);
      const T* right = b.values + k * b.stride + column;
      ahead.step(left);
      unrolled(tile, [&](auto t) {
        sums[t] = Math::add(sums[t], left[offset_of((strided ? 0 : first) + t / Packets, a.rows)],
                            right + t % Packets * Math::kSize);
      });
    }
    unrolled(tile, [&](auto t) {
      Math::add_to(c, first + t / Packets, column + t % Packets * Math::kSize, sums[t]);
    });
  }
  if constexpr (Height > 1) strip<Height / 2, Packets>(a, first, last, column, depth, b, c, ahead);
}

}  // namespace kernel

// C (rows x width) += A (rows x depth) B (depth x width). `width` is a multiple of 64 bytes.
template <typename L, typename T, typename C, typename Ahead>
LAMBDAPATH_FLATTEN void multiply_add(L a, Index rows, Index depth, Index width, Rows<const T> b,
                                     C c, Ahead& prefetcher) {
  constexpr Index size = kernel::Arithmetic<T>::kSize;
  constexpr int height = kernel::kAccumulators;
  Ahead ahead = prefetcher;  // A local copy stays in registers.
  Index column = 0;
  for (; column + 2 * size <= width; column += 2 * size) {
    kernel::strip<height / 2, 2>(a, 0, rows, column, depth, b, c, ahead);
  }
  if constexpr (size * sizeof(T) == 64) {
    if (column < width) kernel::strip<height, 1>(a, 0, rows, column, depth, b, c, ahead);
  }
  prefetcher = ahead;
}

template <typename L, typename T>
void multiply_add(L a, Index rows, Index depth, Index width, Rows<const T> b, Rows<T> c) {
  NoPrefetch none;
  multiply_add(a, rows, depth, width, b, c, none);
}

}  // namespace lambdapath::engine
