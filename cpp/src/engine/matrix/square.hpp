// The unit of work on a dense x: up to kBlockRows rows and as many columns, converted, centred and
// scaled into a buffer that fits in cache. It keeps the memory order of x, so nothing is
// transposed.
#pragma once

#include "engine/matrix/design.hpp"
#include "engine/matrix/elements.hpp"

namespace lambdapath::engine {

constexpr Index kSquareSize = kBlockRows * kBlockRows;

// Columns that are neighbours in x.
struct Run {
  Index position, index, count;
};

inline std::vector<Run> runs_of(const Column* columns, Index count) {
  std::vector<Run> runs;
  for (Index j = 0; j < count; ++j) {
    if (columns[j].index == kIntercept) continue;
    if (!runs.empty() && runs.back().index + runs.back().count == columns[j].index) {
      ++runs.back().count;
    } else {
      runs.push_back({j, columns[j].index, 1});
    }
  }
  return runs;
}

// Up to kBlockRows columns, arranged for packing.
struct ColumnGroup {
  const Column* columns = nullptr;
  Index count = 0;
  std::vector<Run> runs;
  double centres[kBlockRows];
  double inverse_scales[kBlockRows];

  void assign(const Column* first, Index available) {
    columns = first;
    count = std::min(available, kBlockRows);
    runs = runs_of(columns, count);
    for (Index j = 0; j < count; ++j) {
      centres[j] = columns[j].centre;
      inverse_scales[j] = columns[j].inverse_scale;
    }
  }
};

// The rows first, first + 1, ... of x, or the rows chosen[first], chosen[first + 1], ...
struct RowBlock {
  Index first;
  Index count;
  const double* weights = nullptr;  // For all rows of x. Those of weight 0 are packed as zeros.
  const Index* chosen = nullptr;

  Index at(Index i) const { return chosen ? chosen[first + i] : first + i; }
};

inline RowBlock block_of(const MatrixView& x, Index block, const double* weights) {
  const Index first = block * kBlockRows;
  return {first, std::min(kBlockRows, x.rows - first), weights};
}

template <typename T>
void pack_column(const MatrixView& x, const RowBlock& rows, const Column& column, T* out) {
  if (column.index == kIntercept) {
    std::fill_n(out, rows.count, T{1});
    return;
  }
  const double centre = column.centre, inverse_scale = column.inverse_scale;
  with_elements(x, [&](const auto* values) {
    values += column.index * x.column_stride;
    if (rows.weights == nullptr) {
      for (Index i = 0; i < rows.count; ++i) {
        out[i] = static_cast<T>((values[rows.at(i) * x.row_stride] - centre) * inverse_scale);
      }
      return;
    }
    values += rows.first * x.row_stride;
    const double* weights = rows.weights + rows.first;
    with_stride(x.row_stride, [&](auto stride) {
      vector_loop(rows.count, [&](Index i) {
        const double z = (values[i * stride] - centre) * inverse_scale;
        out[i] = static_cast<T>(weights[i] > 0 ? z : 0);
      });
    });
  });
}

template <typename T>
void pack_rows(const MatrixView& x, const RowBlock& rows, const ColumnGroup& group, T* out) {
  with_elements(x, [&](const auto* values) {
    with_stride(x.column_stride, [&](auto stride) {
      for (Index i = 0; i < rows.count; ++i, out += kBlockRows) {
        if (rows.weights && rows.weights[rows.first + i] == 0) {
          std::fill_n(out, group.count, T{0});
          continue;
        }
        out[0] = 1;  // Overwritten, unless it is the intercept.
        for (const Run run : group.runs) {
          const auto* source = values + rows.at(i) * x.row_stride + run.index * stride;
          vector_loop(run.count, [&](Index c) {
            const Index j = run.position + c;
            out[j] =
                static_cast<T>((source[c * stride] - group.centres[j]) * group.inverse_scales[j]);
          });
        }
      }
    });
  });
}

template <typename T>
struct Square {
  const T* values;
  Index rows;
  Index columns;
  bool row_major;

  T operator()(Index i, Index j) const {
    return values[row_major ? i * kBlockRows + j : j * kBlockRows + i];
  }

  // out += (the columns column(0), ..., column(count - 1)) * in
  template <typename ColumnAt>
  void multiply(Index count, ColumnAt column, Rows<const T> in, Index width, Rows<T> out,
                Prefetcher& ahead) const {
    if (row_major) {
      multiply_add(Left{values, Fixed<kBlockRows>{}, column}, rows, count, width, in, out, ahead);
    } else {
      multiply_add(Left{values, Fixed<1>{}, [column](Index k) { return column(k) * kBlockRows; }},
                   rows, count, width, in, out, ahead);
    }
  }

  void multiply(Rows<const T> in, Index width, Rows<T> out, Prefetcher& ahead) const {
    multiply(columns, [](Index k) { return k; }, in, width, out, ahead);
  }

  Square transposed() const { return {values, columns, rows, !row_major}; }

  // out(i, j) = this(i, j) * factors[i]. Up to the next multiple of kLanes, out gets other values.
  template <typename Out>
  LAMBDAPATH_FLATTEN void scale_rows(const double* factors, Rows<Out> out) const {
    namespace simd = Eigen::internal;
    using Packet = typename simd::packet_traits<Out>::type;
    constexpr Index size = simd::packet_traits<Out>::size;
    for (Index i = 0; row_major && i < rows; ++i) {
      const T* from = values + i * kBlockRows;
      Out* to = out.values + i * out.stride;
      const auto factor = static_cast<Out>(factors[i]);
      vector_loop(columns, [&](Index j) { to[j] = factor * static_cast<Out>(from[j]); });
    }
    for (Index j = 0; !row_major && j < columns; j += size) {
      for (Index i = 0; i < rows; i += size) {
        simd::PacketBlock<Packet, size> block;
        for (Index c = 0; c < size; ++c) {
          const T* column = values + std::min(j + c, columns - 1) * kBlockRows + i;
          Out part[size];
          vector_loop(size, [&](Index r) { part[r] = static_cast<Out>(column[r]); });
          block.packet[c] = simd::ploadu<Packet>(part);
        }
        simd::ptranspose(block);
        for (Index r = 0; r < size && i + r < rows; ++r) {
          const Packet factor = simd::pset1<Packet>(static_cast<Out>(factors[i + r]));
          simd::pstoreu(out.values + (i + r) * out.stride + j, simd::pmul(factor, block.packet[r]));
        }
      }
    }
  }
};

template <typename T>
LAMBDAPATH_FLATTEN Square<T> pack_square(const MatrixView& x, const RowBlock& rows,
                                         const ColumnGroup& group, T* buffer) {
  if (is_row_major(x)) {
    pack_rows(x, rows, group, buffer);
  } else {
    for (Index j = 0; j < group.count; ++j) {
      pack_column(x, rows, group.columns[j], buffer + j * kBlockRows);
    }
  }
  return {buffer, rows.count, group.count, is_row_major(x)};
}

// Prefetches the square that starts at (row, column) and spans `span` columns of x, at
// `step_elements` for each step of the kernel.
inline Prefetcher prefetch_square(const MatrixView& x, Index row, Index column, Index span,
                                  Index step_elements) {
  const Index rows = std::min(kBlockRows, x.rows - row), bytes = element_bytes(x);
  span = std::min(span, x.columns - column);
  if (rows <= 0 || span <= 0 || (x.row_stride != 1 && x.column_stride != 1)) return {};
  const char* corner =
      static_cast<const char*>(x.values) + (row * x.row_stride + column * x.column_stride) * bytes;
  const Index step = std::min<Index>(128, std::max<Index>(2, step_elements * bytes));
  return is_row_major(x) ? Prefetcher(corner, rows, span * bytes, x.row_stride * bytes, step)
                         : Prefetcher(corner, span, rows * bytes, x.column_stride * bytes, step);
}

}  // namespace lambdapath::engine
