#include "engine/matrix/product.hpp"

#include "engine/matrix/square.hpp"

namespace lambdapath::engine {
namespace {

constexpr Index kBlocksPerTask = 8;

void dense_product(const ProductRequest& request, double* out, Team& team) {
  const Index m = length(request.columns), count = request.coefficients.columns;
  const Index width = divide_up(count, kHalfLanes) * kHalfLanes;
  Buffer<double> coefficients(m * width);
  std::vector<Column> columns(m);
  for (Index j = 0; j < m; ++j) {
    columns[j].index = request.columns[j];
    std::copy_n(request.coefficients.values + j * count, count, &coefficients[j * width]);
  }
  std::vector<ColumnGroup> groups(divide_up(m, kBlockRows));
  for (Index g = 0; g < length(groups); ++g) {
    groups[g].assign(&columns[g * kBlockRows], m - g * kBlockRows);
  }

  constexpr Index task_rows = kBlocksPerTask * kBlockRows;
  const double cycles = static_cast<double>(request.row_count) * m * (1 + width / 16.0);
  team.run_ranges(request.row_count, task_rows, cycles, [&](Index begin, Index end) {
    Eigen::ArrayXd square(kSquareSize);
    Buffer<double> links;
    for (Index first = begin; first < end; first += kBlockRows) {
      const RowBlock rows{first, std::min(kBlockRows, end - first), nullptr, request.rows};
      links.assign(rows.count * width, 0);
      for (Index g = 0; g < length(groups); ++g) {
        Prefetcher none;
        pack_square(request.x, rows, groups[g], square.data())
            .multiply({&coefficients[g * kBlockRows * width], width}, width, {links.data(), width},
                      none);
      }
      for (Index i = 0; i < rows.count; ++i) {
        std::copy_n(&links[i * width], count, out + (first + i) * count);
      }
    }
  });
}

void sparse_product(const ProductRequest& request, double* out, Team& team) {
  const Index count = request.coefficients.columns;
  const RowBlock rows{0, request.row_count, nullptr, request.rows};
  Index first = request.x.rows, end = 0;
  for (Index i = 0; i < rows.count; ++i) {
    first = std::min(first, rows.at(i));
    end = std::max(end, rows.at(i) + 1);
  }
  std::vector<Index> places(std::max<Index>(0, end - first), -1);
  const auto place = [&](Index row) -> Index& { return places[row - first]; };  // One, if repeated.
  for (Index i = 0; i < rows.count; ++i) place(rows.at(i)) = i;
  std::fill_n(out, rows.count * count, 0);
  for (Index j = 0; j < length(request.columns); ++j) {
    if (j % 64 == 0) team.monitor().poll();
    const SparseColumn column(request.x, request.columns[j]);
    const double* coefficients = request.coefficients.values + j * count;
    for (Index e = std::lower_bound(column.rows, column.rows + column.count, first) - column.rows;
         e < column.count && column.rows[e] < end; ++e) {
      if (place(column.rows[e]) < 0) continue;
      double* row = out + place(column.rows[e]) * count;
      const double value = column.values[e];
      vector_loop(count, [&](Index s) { row[s] += value * coefficients[s]; });
    }
  }
  for (Index i = 0; i < rows.count; ++i) {
    if (place(rows.at(i)) != i)
      std::copy_n(out + place(rows.at(i)) * count, count, out + i * count);
  }
}

}  // namespace

void product(const ProductRequest& request, double* out, Team& team) {
  (request.x.storage == Storage::dense ? dense_product : sparse_product)(request, out, team);
}

}  // namespace lambdapath::engine
