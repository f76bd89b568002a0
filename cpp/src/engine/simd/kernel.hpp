// The one dense product, C += A B, for a narrow B and C. Elements of A are broadcast one at a time,
// so A may have any layout, and nothing is repacked.
#pragma once

#include <type_traits>

#include "engine/simd/lanes.hpp"

namespace lambdapath::engine {

template <Index N>
using Fixed = std::integral_constant<Index, N>;

// A(i, k) = values[i * row_stride + column_offset(k)]. A Fixed stride saves registers.
template <typename A, typename RowStride, typename ColumnOffset>
struct Left {
  const A* values;
  RowStride row_stride;
  ColumnOffset column_offset;
};

template <typename A, typename RowStride, typename ColumnOffset>
Left(const A*, RowStride, ColumnOffset) -> Left<A, RowStride, ColumnOffset>;

template <typename A, typename RowStride, typename ColumnStride>
auto strided(const A* values, RowStride row_stride, ColumnStride column_stride) {
  return Left{values, row_stride, [column_stride](Index k) { return k * column_stride; }};
}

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

  EIGEN_ALWAYS_INLINE void step() {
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

struct NoPrefetch {
  void step() {}
};

namespace kernel {

namespace simd = Eigen::internal;

// Half of 32 registers, or three quarters of 16, hold sums.
constexpr int kAccumulators = EIGEN_ARCH_DEFAULT_NUMBER_OF_REGISTERS >= 32 ? 16 : 12;

template <typename Body, int... I>
EIGEN_ALWAYS_INLINE void unrolled(std::integer_sequence<int, I...> /*indices*/, const Body& body) {
  (body(Fixed<I>{}), ...);
}

// Rows [first, last) and `Packets` registers of columns, `Height` rows at a time.
template <int Height, int Packets, typename L, typename T, typename Ahead>
EIGEN_ALWAYS_INLINE void strip(const L& a, Index first, Index last, Index depth, Rows<const T> b,
                               Rows<T> c, Ahead& ahead) {
  using Packet = typename simd::packet_traits<T>::type;
  constexpr int size = simd::packet_traits<T>::size;
  constexpr auto tile = std::make_integer_sequence<int, Height * Packets>{};
  for (; first + Height <= last; first += Height) {
    Packet sums[Height * Packets];
    unrolled(tile, [&](auto t) { sums[t] = simd::pset1<Packet>(0); });
    for (Index k = 0; k < depth; ++k) {
      const auto* column = a.values + first * a.row_stride + a.column_offset(k);
      const T* row = b.values + k * b.stride;
      ahead.step();
      unrolled(tile, [&](auto t) {
        sums[t] = simd::pmadd(simd::pset1<Packet>(column[t / Packets * a.row_stride]),
                              simd::ploadu<Packet>(row + t % Packets * size), sums[t]);
      });
    }
    unrolled(tile, [&](auto t) {
      T* out = c.values + (first + t / Packets) * c.stride + t % Packets * size;
      simd::pstoreu(out, simd::padd(simd::ploadu<Packet>(out), sums[t]));
    });
  }
  if constexpr (Height > 1) strip<Height / 2, Packets>(a, first, last, depth, b, c, ahead);
}

}  // namespace kernel

// C (rows x width) += A (rows x depth) B (depth x width). `width` is a multiple of 64 bytes.
template <typename L, typename T, typename Ahead>
LAMBDAPATH_FLATTEN void multiply_add(L a, Index rows, Index depth, Index width, Rows<const T> b,
                                     Rows<T> c, Ahead& prefetcher) {
  constexpr Index size = Eigen::internal::packet_traits<T>::size;
  constexpr int height = kernel::kAccumulators;
  Ahead ahead = prefetcher;  // A local copy stays in registers.
  for (; width >= 2 * size; width -= 2 * size, b.values += 2 * size, c.values += 2 * size) {
    kernel::strip<height / 2, 2>(a, 0, rows, depth, b, c, ahead);
  }
  if constexpr (size * sizeof(T) == 64) {
    if (width > 0) kernel::strip<height, 1>(a, 0, rows, depth, b, c, ahead);
  }
  prefetcher = ahead;
}

template <typename L, typename T>
void multiply_add(L a, Index rows, Index depth, Index width, Rows<const T> b, Rows<T> c) {
  NoPrefetch none;
  multiply_add(a, rows, depth, width, b, c, none);
}

}  // namespace lambdapath::engine
