#include "engine/matrix/moments.hpp"

#include <cmath>

#include "engine/matrix/elements.hpp"
#include "engine/simd/lanes.hpp"
#include "message.hpp"

namespace lambdapath::engine {
namespace {

constexpr Index kGroupColumns = 1024;  // Their sums stay in the first-level cache.
constexpr Index kRowsPerPoll = 4096;
constexpr Index kLeastSlice = 1024;
constexpr Index kTasks = 32;

// Weighted sums of d, d^2 and |d|, for d = x - origin. With the heaviest row's value as origin,
// the variance loses at most a factor n to cancellation.
struct Sums {
  double first = 0, second = 0, absolute = 0;

  static EIGEN_ALWAYS_INLINE void add(double weight, double d, double& first, double& second,
                                      double& absolute) {
    const double weighted = weight * d;
    first += weighted;
    second += weighted * d;
    absolute += std::abs(weighted);
  }
  void add(double weight, double d) { add(weight, d, first, second, absolute); }

  // False if the squares left the range of doubles, or x is not finite.
  bool trustworthy() const { return absolute == 0 || (second > 1e-250 && second < 1e290); }

  ColumnMoments moments(double origin, double unit = 1) const {
    return {origin, unit * first, unit * std::sqrt(std::max(second - first * first, 0.0))};
  }
};

[[noreturn]] void refuse_value(const char* name, Index row, Index column, double value) {
  const char* what = std::isnan(value) ? "NaN" : "infinite";
  throw InputError(
      message(name, " must be finite, but column ", column, " is ", what, " in row ", row),
      {column});
}

void require_spread(double sd, double spread, Index column) {
  if (sd > 1e-305 && spread < 1e305) return;
  throw InputError(message("x has a spread outside 1e-305 to 1e305 in column ", column), {column});
}

Index heaviest_row(const double* weights, Index n) {
  return std::max_element(weights, weights + n) - weights;
}

// Rescales before squaring.
template <typename ValueAt>
ColumnMoments careful_moments(const ValueAt& at, const double* weights, Index n, Index column) {
  const double origin = at(heaviest_row(weights, n));
  double spread = 0;
  for (Index i = 0; i < n; ++i) {
    if (!std::isfinite(at(i))) refuse_value("x", i, column, at(i));
    if (weights[i] > 0) spread = std::max(spread, std::abs(at(i) - origin));
  }
  if (spread == 0) return {origin, 0, 0};
  Sums sums;
  for (Index i = 0; i < n; ++i) {
    if (weights[i] > 0) sums.add(weights[i], (at(i) - origin) / spread);
  }
  const ColumnMoments moments = sums.moments(origin, spread);
  require_spread(moments.sd, spread, column);
  return moments;
}

// Sums for a group of columns, stored apart so that loops across columns vectorise.
struct GroupSums {
  Eigen::ArrayXd first, second, absolute;

  explicit GroupSums(Index count = 0)
      : first(Eigen::ArrayXd::Zero(count)), second(first), absolute(first) {}
};

template <typename S, typename Stride>
LAMBDAPATH_FLATTEN void sum_column(const S* x, Stride stride, const double* weights, Index count,
                                   double origin, GroupSums& sums, Index j) {
  Wide first = Wide::Zero(), second = Wide::Zero(), absolute = Wide::Zero();
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    for_lanes([&](Index l) {
      Sums::add(weights[i + l], x[(i + l) * stride] - origin, first[l], second[l], absolute[l]);
    });
  }
  Sums total{first.sum(), second.sum(), absolute.sum()};
  for (; i < count; ++i) total.add(weights[i], x[i * stride] - origin);
  sums.first[j] = total.first;
  sums.second[j] = total.second;
  sums.absolute[j] = total.absolute;
}

template <typename S>
GroupSums sum_group(const MatrixView& x, const S* corner, const double* weights, Index rows,
                    const double* origins, Index columns, Monitor& monitor) {
  GroupSums sums(columns);
  if (is_row_major(x)) {
    double *first = sums.first.data(), *second = sums.second.data();
    double* absolute = sums.absolute.data();
    with_stride(x.column_stride, [&](auto stride) {
      for (Index i = 0; i < rows; ++i) {
        if (i % kRowsPerPoll == 0) monitor.poll();
        const S* row = corner + i * x.row_stride;
        const double weight = weights[i];
        vector_loop(columns, [&](Index j) {
          Sums::add(weight, row[j * stride] - origins[j], first[j], second[j], absolute[j]);
        });
      }
    });
  } else {
    for (Index j = 0; j < columns; ++j) {
      if (rows >= kRowsPerPoll) monitor.poll();
      with_stride(x.row_stride, [&](auto stride) {
        sum_column(corner + j * x.column_stride, stride, weights, rows, origins[j], sums, j);
      });
    }
  }
  return sums;
}

template <typename S>
Moments moments_of(const MatrixView& x, const S* values, const double* weights, Team& team) {
  const Index groups = divide_up(x.columns, kGroupColumns);
  const Index slices = std::max<Index>(1, std::min(kTasks / groups, x.rows / kLeastSlice));
  const S* origin_row = values + heaviest_row(weights, x.rows) * x.row_stride;
  std::vector<double> origins(x.columns);
  for (Index j = 0; j < x.columns; ++j) origins[j] = origin_row[j * x.column_stride];

  std::vector<GroupSums> parts(groups * slices);
  team.run(length(parts), 2.0 * x.rows * x.columns, [&](Index task, int /*worker*/) {
    const Index column = task / slices * kGroupColumns, slice = task % slices;
    const Index row = x.rows * slice / slices, end = x.rows * (slice + 1) / slices;
    parts[task] = sum_group(x, values + row * x.row_stride + column * x.column_stride,
                            weights + row, end - row, &origins[column],
                            std::min(kGroupColumns, x.columns - column), team.monitor());
  });

  Moments moments(x.columns);
  for (Index j = 0; j < x.columns; ++j) {
    Sums sums;
    for (Index slice = 0; slice < slices; ++slice) {
      const GroupSums& part = parts[j / kGroupColumns * slices + slice];
      sums.first += part.first[j % kGroupColumns];
      sums.second += part.second[j % kGroupColumns];
      sums.absolute += part.absolute[j % kGroupColumns];
    }
    if (sums.trustworthy()) {
      moments[j] = sums.moments(origins[j]);
    } else {
      team.monitor().poll();
      const auto at = [&](Index i) -> double {
        return values[i * x.row_stride + j * x.column_stride];
      };
      moments[j] = careful_moments(at, weights, x.rows, j);
    }
  }
  return moments;
}

}  // namespace

Moments dense_moments(const MatrixView& x, const double* weights, Team& team) {
  Moments moments;
  with_elements(x, [&](const auto* values) { moments = moments_of(x, values, weights, team); });
  return moments;
}

// Zero is a safe origin for a column that is zero on half of the weight or more.
Moments sparse_moments(const MatrixView& x, const double* weights, Team& team) {
  Moments moments(x.columns);
  team.run_ranges(x.columns, kGroupColumns, 4.0 * x.entries, [&](Index first, Index last) {
    for (Index j = first; j < last; ++j) {
      const SparseColumn column(x, j);
      Sums sums;
      double present = 0;
      for (Index e = 0; e < column.count; ++e) {
        sums.add(weights[column.rows[e]], column.values[e]);
        present += weights[column.rows[e]];
      }
      if (present <= 0.5 && sums.trustworthy()) {
        moments[j] = sums.moments(0);
        moments[j].present = present;
        continue;
      }
      team.monitor().poll();
      std::vector<double> full(x.rows);
      for (Index e = 0; e < column.count; ++e) full[column.rows[e]] = column.values[e];
      moments[j] = careful_moments([&](Index i) { return full[i]; }, weights, x.rows, j);
    }
  });
  return moments;
}

ColumnMoments pooled(const ColumnMoments& first, const ColumnMoments& second, double share,
                     Index column) {
  const double gap = (second.origin - first.origin) + (second.offset - first.offset);
  const double sd =
      std::hypot(std::hypot(std::sqrt(1 - share) * first.sd, std::sqrt(share) * second.sd),
                 std::sqrt(share * (1 - share)) * gap);
  if (gap != 0) require_spread(sd, std::abs(gap), column);
  return {first.origin, first.offset + share * gap, sd,
          first.present + share * (second.present - first.present)};
}

void require_finite(const MatrixView& x, const char* name) {
  if (x.storage != Storage::dense) {
    for (Index j = 0; j < x.columns; ++j) {
      const SparseColumn column(x, j);
      for (Index e = 0; e < column.count; ++e) {
        if (!std::isfinite(column.values[e]))
          refuse_value(name, column.rows[e], j, column.values[e]);
      }
    }
    return;
  }
  with_elements(x, [&](const auto* values) {
    using S = std::decay_t<decltype(*values)>;
    if constexpr (std::is_floating_point_v<S>) {
      const bool by_row = is_row_major(x);
      const Index lines = by_row ? x.rows : x.columns, count = by_row ? x.columns : x.rows;
      with_stride(by_row ? x.column_stride : x.row_stride, [&](auto stride) {
        for (Index a = 0; a < lines; ++a) {
          const S* line = values + a * (by_row ? x.row_stride : x.column_stride);
          const auto is_bad = [&](Index b) {
            return !(std::abs(line[b * stride]) <= std::numeric_limits<S>::max());
          };
          Index bad = 0;
          for (Index b = 0; b < count; ++b) bad += is_bad(b);
          for (Index b = 0; bad > 0 && b < count; ++b) {
            if (is_bad(b)) refuse_value(name, by_row ? a : b, by_row ? b : a, line[b * stride]);
          }
        }
      });
    }
  });
}

}  // namespace lambdapath::engine
