#include "api/matrix.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "engine/matrix/elements.hpp"
#include "message.hpp"

namespace lambdapath {
namespace {

constexpr Index kLargestIndex = std::numeric_limits<std::int32_t>::max();

constexpr double kMostDensity = 1.0 / 6;  // Above it, dense kernels are as fast.
constexpr double kMostCompressed = 2e8;   // Entries; reading more would keep Ctrl-C waiting.
constexpr Index kSample = 1024;

// The share of non-zeros among entries that are spread evenly over the rows and the columns.
template <typename S>
double sampled_density(const MatrixView& x, const S* values) {
  Index found = 0;
  for (Index s = 0; s < kSample; ++s) {
    const Index row = x.rows * s / kSample, column = x.columns * (s * 633 % kSample) / kSample;
    found += values[row * x.row_stride + column * x.column_stride] != 0;
  }
  return static_cast<double>(found) / kSample;
}

bool by_columns(const MatrixView& x) { return x.storage == Storage::compressed_columns; }
Index outer_size(const MatrixView& x) { return by_columns(x) ? x.columns : x.rows; }
Index inner_size(const MatrixView& x) { return by_columns(x) ? x.rows : x.columns; }

// Returns whether the indices rise strictly.
bool check_compressed(const MatrixView& x) {
  if (x.rows > kLargestIndex || x.entries > kLargestIndex) {
    throw InputError(message("x is too large: a sparse matrix may have at most ", kLargestIndex,
                             " rows and entries"));
  }
  if (x.element != Element::float64) throw InputError("x must hold doubles if it is sparse");
  if (x.starts == nullptr || (x.entries > 0 && (x.indices == nullptr || x.values == nullptr))) {
    throw InputError("x is a malformed sparse matrix: one of its arrays is null");
  }
  const std::int32_t* end = x.starts + outer_size(x) + 1;
  if (x.starts[0] < 0 || !std::is_sorted(x.starts, end) || end[-1] > x.entries) {
    throw InputError(
        message("x is a malformed sparse matrix: its index pointers must rise from 0 to at most ",
                x.entries));
  }
  bool rising = true;
  for (Index outer = 0; outer < outer_size(x); ++outer) {
    std::int32_t last = -1;
    for (Index e = x.starts[outer]; e < x.starts[outer + 1]; ++e) {
      if (x.indices[e] < 0 || x.indices[e] >= inner_size(x)) {
        throw InputError(message("x is a malformed sparse matrix: index ", x.indices[e],
                                 " is outside [0, ", inner_size(x), ")"));
      }
      rising &= x.indices[e] > last;
      last = x.indices[e];
    }
  }
  return rising;
}

}  // namespace

CheckedMatrix::CheckedMatrix(const MatrixView& x) : view_(x) {
  if (x.rows < 0 || x.columns < 0 || x.columns > kLargestIndex) {
    throw InputError(message("x cannot be ", x.rows, " by ", x.columns, ": it may have 0 to ",
                             kLargestIndex, " columns"));
  }
  if (x.storage == Storage::dense) {
    if (x.values == nullptr && x.rows > 0 && x.columns > 0) throw InputError("x has null values");
    return;
  }
  if (check_compressed(x) && by_columns(x)) return;
  if (by_columns(x)) transpose_storage();
  transpose_storage();
}

void CheckedMatrix::compress_if_mostly_zero() {
  const MatrixView x = view_;
  const double size = static_cast<double>(x.rows) * static_cast<double>(x.columns);
  if (x.storage != Storage::dense || size < 16 * kSample || size > kMostCompressed) return;
  const auto most = static_cast<Index>(std::min(kMostDensity * size, engine::copy_budget(x) / 24));
  const bool by_rows = engine::is_row_major(x);
  const Index lines = by_rows ? x.rows : x.columns, count = by_rows ? x.columns : x.rows;
  const Index stride = by_rows ? x.column_stride : x.row_stride;
  engine::with_elements(x, [&](const auto* line) {
    if (sampled_density(x, line) * size > static_cast<double>(most)) return;
    std::vector<std::int32_t> starts{0}, indices(most + 1);
    std::vector<double> values(most + 1);
    Index end = 0;
    for (Index outer = 0; outer < lines;
         ++outer, line += by_rows ? x.row_stride : x.column_stride) {
      for (Index inner = 0; inner < count; ++inner) {
        indices[end] = static_cast<std::int32_t>(inner);
        values[end] = line[inner * stride];
        end += line[inner * stride] != 0;
        if (end > most) return;
      }
      starts.push_back(static_cast<std::int32_t>(end));
    }
    values.resize(end);
    starts_.swap(starts);
    indices_.swap(indices);
    values_.swap(values);
    view_own_arrays(by_rows ? Storage::compressed_rows : Storage::compressed_columns);
    if (by_rows) transpose_storage();
  });
}

// From compressed rows to compressed columns or back, by a counting sort that adds up repeats.
void CheckedMatrix::transpose_storage() {
  const MatrixView x = view_;
  const auto for_entries = [&](const auto& visit) {
    std::vector<std::int32_t> last_seen(inner_size(x), -1);
    for (std::int32_t outer = 0; outer < outer_size(x); ++outer) {
      for (Index e = x.starts[outer]; e < x.starts[outer + 1]; ++e) {
        const Index inner = x.indices[e];
        visit(outer, inner, e, last_seen[inner] != outer);
        last_seen[inner] = outer;
      }
    }
  };
  std::vector<std::int32_t> starts(inner_size(x) + 2);
  for_entries(
      [&](auto /*outer*/, Index inner, Index /*e*/, bool is_new) { starts[inner + 2] += is_new; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<std::int32_t> indices(starts.back());
  std::vector<double> values(starts.back());
  for_entries([&](std::int32_t outer, Index inner, Index e, bool is_new) {
    const Index at = (starts[inner + 1] += is_new) - 1;
    indices[at] = outer;
    values[at] += static_cast<const double*>(x.values)[e];
  });
  starts_.swap(starts);
  indices_.swap(indices);
  values_.swap(values);
  view_own_arrays(by_columns(x) ? Storage::compressed_rows : Storage::compressed_columns);
}

void CheckedMatrix::view_own_arrays(Storage storage) {
  view_.storage = storage;
  view_.element = Element::float64;
  view_.starts = starts_.data();
  view_.indices = indices_.data();
  view_.values = values_.data();
  view_.entries = static_cast<Index>(values_.size());
}

}  // namespace lambdapath
