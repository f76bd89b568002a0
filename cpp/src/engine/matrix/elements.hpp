// Typed access to a MatrixView.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <type_traits>

#include "lambdapath/views.hpp"

namespace lambdapath::engine {

// Calls use(pointer to the first element of a dense x).
template <typename Use>
void with_elements(const MatrixView& x, const Use& use) {
  switch (x.element) {
    case Element::float64:
      return use(static_cast<const double*>(x.values));
    case Element::float32:
      return use(static_cast<const float*>(x.values));
    case Element::int8:
      return use(static_cast<const std::int8_t*>(x.values));
    case Element::uint8:
      return use(static_cast<const std::uint8_t*>(x.values));
  }
}

// Calls use(stride), with a constant where that allows vector loads.
template <typename Use>
inline void with_stride(Index stride, const Use& use) {
  if (stride == 1) {
    use(std::integral_constant<Index, 1>{});
  } else {
    use(stride);
  }
}

inline bool is_row_major(const MatrixView& x) {
  return x.columns > 1 && std::abs(x.column_stride) < std::abs(x.row_stride);
}

inline Index element_bytes(const MatrixView& x) {
  Index bytes = 0;
  with_elements(x, [&](const auto* values) { bytes = sizeof *values; });
  return bytes;
}

// The bytes that a working copy of a dense x may take. x may be a file far larger than memory.
inline double copy_budget(const MatrixView& x) {
  return std::clamp(0.25 * x.rows * x.columns * element_bytes(x), 24e6, 192e6);
}

// Column j of a compressed x.
struct SparseColumn {
  const std::int32_t* rows;
  const double* values;
  Index count;

  SparseColumn(const MatrixView& x, Index j)
      : rows(x.indices + x.starts[j]),
        values(static_cast<const double*>(x.values) + x.starts[j]),
        count(x.starts[j + 1] - x.starts[j]) {}
};

}  // namespace lambdapath::engine
