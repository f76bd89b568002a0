// Every answer is one fused pass: a block of rows gives linear predictors, the family turns them
// into slopes, and the same block, still in cache, turns those into sums.
#include "engine/data/local_data.hpp"

#include <cmath>
#include <numeric>

#include "engine/data/hessian_sum.hpp"

namespace lambdapath::engine {
namespace {

constexpr Index kMostChunks = 32;
constexpr double kGramChunkBytes = 48e6;

// One block of rows in the middle of a pass.
struct Block {
  Index first;
  ResponseRows rows;
  Tile& tile;
  RowTerms terms;
};

class LocalData final : public Data, private Factoring {
 public:
  LocalData(const Dataset& dataset, Weights weights, const Family& family, Team& team,
            Visits visits)
      : dataset_(dataset),
        n_(dataset.x.rows),
        classes_(dataset.y.columns),
        family_(family),
        team_(team),
        weights_(std::move(weights)),
        design_(design_of(dataset.x, weights_.shares.data(), team, visits)),
        scratch_(team.size()) {}

  Summary summarise() override {
    Summary summary{
        n_,        dataset_.x.storage != Storage::dense, weights_.total, design_->moments(), {},
        extremes()};
    for (Index k = 0; k < classes_; ++k) {
      const auto y = [&](Index i) { return dataset_.y.values[i * classes_ + k]; };
      const auto offset = [&](Index i) { return dataset_.offset.values[i * classes_ + k]; };
      summary.response.y.push_back(weights_.mean_of(y));
      summary.response.complement.push_back(weights_.mean_of([&](Index i) { return 1 - y(i); }));
      summary.response.offset.push_back(dataset_.offset.absent() ? 0 : weights_.mean_of(offset));
    }

    return summary;
  }

  void set_plain(bool plain) override {
    plain_.reset();
    if (!plain) return;
    plain_ = {{dataset_.y.values, dataset_.y.values + n_ * classes_},
              weights_.shares,
              std::vector<double>(classes_)};
    for (double& y : plain_->y) y = std::min(y, 1.0);
    for (double& weight : plain_->weights) weight = weight > 0 ? 1.0 / n_ : 0;
  }

  void standardise(std::shared_ptr<const std::vector<Column>> columns,
                   std::vector<double> shift) override {
    columns_ = std::move(columns);
    shift_ = std::move(shift);
  }

  void select(const std::vector<Index>& columns) override {
    std::vector<Column> selected;
    selected.reserve(columns.size());
    for (const Index j : columns) selected.push_back(j == kIntercept ? Column{} : (*columns_)[j]);
    variables_ = length(columns) * classes_;
    packed_.reset();
    design_->select(std::move(selected));
  }

  Evaluation evaluate(const Table<double>& coefficients, int lanes) override {
    return evaluate_with(coefficients, lanes > kHalfLanes ? kLanes : kHalfLanes,
                         [](const Block&) {});
  }

  // Each column has unit weighted norm, so by Cauchy and Schwarz the terms of its gradient sum to
  // at most the weighted norm of the residuals in absolute value.
  void scan(const Table<double>& coefficients, const Wide& unit, Scan& result) override {
    const Wide inverse_unit = unit.inverse();
    const Index height = design_->scan_height();
    set_zero(result.gradient, dataset_.x.columns * classes_);
    slopes_.resize(std::min(height, n_) * classes_);
    std::vector<Wide> squares(kMostChunks, Wide::Zero());
    for (Index first = 0; first < n_; first += height) {
      const Index count = std::min(height, n_ - first);
      const Span span{first / kBlockRows, divide_up(count, kBlockRows), chunks_for(kMostChunks)};
      pass(coefficients.front().data(), kLanes, span, [&](Index chunk, const Block& block) {
        Totals unused;
        family_.evaluate(block.rows, block.terms, unused);
        Wide square = Wide::Zero();
        for (Index v = 0; v < block.rows.count * classes_; ++v) {
          const Wide slope = Wide::Map(block.terms.eta + v * kLanes) * inverse_unit;
          const double weight = block.rows.weights[v / classes_];
          if (weight > 0) square += slope.square() * (1 / std::max(weight, 1e-300));
          to_single(slope, slopes_[(block.first - first) * classes_ + v]);
        }
        squares[chunk] += square;
      });
      design_->scan(*columns_, first, count, slopes_.front().data(), classes_ * kLanes,
                    result.gradient.front().data());
    }
    result.error = design_->scan_error() *
                   std::accumulate(squares.begin(), squares.end(), Wide{Wide::Zero()}).sqrt();
  }

  void gram(const Table<double>& coefficients, int lane, double unit,
            Symmetric<float>& result) override {
    // Dense tiles sum a block at a time; sparse ones term by term, which floats cannot bear.
    result = size().sparse ? Symmetric<float>(hessian<double>(coefficients, lane, unit))
                           : hessian<float>(coefficients, lane, unit);
  }
  void gram(const Table<double>& coefficients, int lane, double unit,
            Symmetric<double>& result) override {
    result = hessian<double>(coefficients, lane, unit);
  }

  Factoring* factoring() override { return this; }
  Evaluation evaluate(const Table<double>& coefficients, const Wide& unit,
                      Factors<float>& factors) override {
    return evaluate_keeping(coefficients, unit, factors);
  }
  Evaluation evaluate(const Table<double>& coefficients, const Wide& unit,
                      Factors<double>& factors) override {
    return evaluate_keeping(coefficients, unit, factors);
  }
  const PackedColumns& packed_columns() override {
    if (!packed_) packed_ = design_->pack();
    return *packed_;
  }

  Movement movement(const Table<double>& change) override {
    struct Part {
      double largest = 0;
      Harm worst;
      Index row = 0;
    };
    std::vector<Part> parts(chunks_for(kMostChunks));
    pass(narrowed(change, 0, kHalfLanes), kHalfLanes, {0, blocks(), length(parts)},
         [&](Index chunk, const Block& block) {
           Part part = parts[chunk];
           std::vector<double> row(classes_);
           for (Index i = 0; i < block.rows.count; ++i) {
             if (block.rows.weights[i] == 0) continue;
             for (Index k = 0; k < classes_; ++k)
               row[k] = block.terms.eta[(i * classes_ + k) * kHalfLanes];
             const auto [low, high] = std::minmax_element(row.begin(), row.end());
             part.largest = std::max(part.largest, classes_ > 1 ? *high - *low : std::abs(*low));
             const Harm harm = family_.harm(block.rows.y + i * classes_, row.data(), classes_);
             if (harm.size > part.worst.size) part = {part.largest, harm, block.first + i};
           }
           parts[chunk] = part;
         });
    Part all;
    for (const Part& part : parts) {
      const double largest = std::max(all.largest, part.largest);
      if (part.worst.size > all.worst.size) all = part;
      all.largest = largest;
    }
    return {all.largest, all.worst.size, wall_of(all.row, all.worst)};
  }

  DesignSize size() const override { return design_->size(); }

 private:
  // Blocks of rows, in chunks that each sum on their own.
  struct Span {
    Index first_block, blocks, chunks;
  };

  struct PlainRows {
    std::vector<double> y, weights, shift;
  };

  Extremes extremes() const {
    Extremes most{weights_.largest};
    double lightest = 1;
    for (Index i = 0; i < n_; ++i) {
      if (weights_.shares[i] == 0) continue;
      lightest = lesser(lightest, weights_.shares[i]);
      most.y = greater(most.y, dataset_.y.values[i * classes_]);
      for (Index v = i * classes_; !dataset_.offset.absent() && v < (i + 1) * classes_; ++v) {
        most.offset = greater(most.offset, dataset_.offset.values[v]);
        most.minus_offset = greater(most.minus_offset, -dataset_.offset.values[v]);
      }
    }
    most.inverse_weight = weights_.shares[weights_.heaviest] / lightest / most.weight;
    return most;
  }

  ResponseRows rows_from(Index first) const {
    const Index count = std::min(kBlockRows, n_ - first), at = first * classes_;
    if (plain_)
      return {
          count, classes_, &plain_->y[at], &plain_->weights[first], nullptr, plain_->shift.data()};
    return {count,
            classes_,
            dataset_.y.values + at,
            &weights_.shares[first],
            dataset_.offset.absent() ? nullptr : dataset_.offset.values + at,
            shift_.data()};
  }

  // The gradient of a row's harm.
  std::vector<double> wall_of(Index row, const Harm& harm) {
    const Index width = classes_ * kHalfLanes;
    Buffer<double> slopes(kBlockRows * width), gradient(variables_ * kHalfLanes);
    for (Index k = 0; k < classes_; ++k)
      slopes[row % kBlockRows * width + k * kHalfLanes] = (k == harm.rising) - (k == harm.falling);
    design_->tile(row / kBlockRows, 0).backward(slopes.data(), width, gradient.data());
    design_->finish(width, gradient.data());
    std::vector<double> wall(variables_);
    for (Index v = 0; v < variables_; ++v) wall[v] = gradient[v * kHalfLanes];
    return wall;
  }

  Index blocks() const { return divide_up(n_, kBlockRows); }
  double pass_cycles() const { return classes_ * (2 * size().entries + 50.0 * n_); }

  // A power of two, which shares out evenly.
  Index chunks_for(double wanted) const {
    wanted = std::min(
        {wanted, pass_cycles() / 5e4, static_cast<double>(std::min(blocks(), kMostChunks))});
    Index chunks = 1;
    while (2.0 * chunks <= wanted) chunks *= 2;
    return chunks;
  }

  template <typename T>
  static EIGEN_ALWAYS_INLINE void to_single(const Wide& values, Lanes<T>& out) {
    for_lanes([&](Index l) {
      const double value = values[l];
      out[l] =
          static_cast<T>(std::is_same_v<T, float> && std::abs(value) < kNegligible ? 0 : value);
    });
  }

  // `width` lanes of the table, as one array. A half-width array begins with lane `first`.
  const double* narrowed(const Table<double>& table, int first, Index width) {
    if (width == kLanes) return table.front().data();
    narrow_.resize(variables_ * kHalfLanes);
    for (Index v = 0; v < variables_; ++v) {
      Half::Map(&narrow_[v * kHalfLanes]) = table[v].head<kHalfLanes>();
      narrow_[v * kHalfLanes] = table[v][first];
    }
    return narrow_.data();
  }

  // Calls visit(chunk, block) with the block's terms.eta set to Z coefficients.
  template <typename Visit>
  void pass(const double* coefficients, Index width, Span span, const Visit& visit) {
    const Index size = kBlockRows * classes_ * width;
    const Multiplier multiplier = design_->multiplier(coefficients, classes_ * width);
    team_.run(span.chunks, pass_cycles(), [&](Index chunk, int worker) {
      Buffer<double>& scratch = scratch_[worker];
      scratch.resize(3 * kBlockRows * classes_ * kLanes);
      const RowTerms terms{width, scratch.data(), &scratch[size], &scratch[2 * size]};
      for (Index b = span.blocks * chunk / span.chunks; b < span.blocks * (chunk + 1) / span.chunks;
           ++b) {
        team_.monitor().poll();
        const Index first = (span.first_block + b) * kBlockRows;

        Tile& tile = design_->tile(span.first_block + b, worker);
        std::fill_n(terms.eta, size, 0);
        tile.forward(multiplier, terms.eta);
        visit(chunk, Block{first, rows_from(first), tile, terms});
      }
    });
  }

  template <typename T>
  Symmetric<T> hessian(const Table<double>& coefficients, int lane, double unit) {
    const HessianSum<T> empty(variables_ / classes_, classes_);
    const Index chunks =
        chunks_for(std::min({8.0, n_ / 224.0, std::max(2.0, kGramChunkBytes / empty.bytes())}));
    std::vector<HessianSum<T>> parts(chunks, empty);
    pass(narrowed(coefficients, lane, kHalfLanes), kHalfLanes, {0, blocks(), chunks},
         [&](Index chunk, const Block& block) {
           Totals unused;
           family_.evaluate(block.rows, block.terms, unused);
           parts[chunk].add(block.tile, block.rows.count, block.terms, unit, team_.monitor());
         });
    return HessianSum<T>::total(std::move(parts), team_);
  }

  template <typename Visit>
  Evaluation evaluate_with(const Table<double>& coefficients, Index width, const Visit& visit) {
    const Index chunks =
        chunks_for(std::max(2.0, size().entries * classes_ / (200.0 * variables_)));
    std::vector<Totals> totals(chunks);
    gradients_.resize(std::max(chunks, length(gradients_)));
    for (Buffer<double>& gradient : gradients_) gradient.clear();
    pass(narrowed(coefficients, 0, width), width, {0, blocks(), chunks},
         [&](Index chunk, const Block& block) {
           family_.evaluate(block.rows, block.terms, totals[chunk]);
           visit(block);
           gradients_[chunk].resize(variables_ * width);  // Zeroed by the thread that fills it.
           block.tile.backward(block.terms.eta, classes_ * width, gradients_[chunk].data());
         });

    Evaluation result;
    for (const Totals& part : totals) result += part;
    result.gradient.resize(variables_);
    team_.run_ranges(variables_, kTaskVariables, 20.0 * chunks * variables_,
                     [&](Index first, Index last) {
                       for (Index v = first; v < last; ++v) {
                         Wide sum = Wide::Zero();
                         for (Index chunk = 0; chunk < chunks; ++chunk) {
                           const double* part = &gradients_[chunk][v * width];
                           sum.head<kHalfLanes>() += Half::Map(part);
                           if (width == kLanes)
                             sum.tail<kHalfLanes>() += Half::Map(part + kHalfLanes);
                         }
                         result.gradient[v] = sum;
                       }
                     });
    design_->finish(classes_ * kLanes, result.gradient.front().data());
    return result;
  }

  template <typename T>
  Evaluation evaluate_keeping(const Table<double>& coefficients, const Wide& unit,
                              Factors<T>& result) {
    result.curvature.resize(n_ * classes_);
    result.coupling.resize(classes_ > 1 ? n_ * classes_ : 0);
    const Wide inverse_unit = unit.inverse(), root = inverse_unit.sqrt();
    return evaluate_with(coefficients, kLanes, [&](const Block& block) {
      for (Index k = 0; k < classes_; ++k) {
        for (Index v = k, at = k * n_ + block.first; v < block.rows.count * classes_;
             v += classes_, ++at) {
          to_single(Wide::Map(block.terms.curvature + v * kLanes) * inverse_unit,
                    result.curvature[at]);
          if (classes_ > 1)
            to_single(Wide::Map(block.terms.coupling + v * kLanes) * root, result.coupling[at]);
        }
      }
    });
  }

  Dataset dataset_;
  Index n_;
  Index classes_;
  const Family& family_;
  Team& team_;
  Weights weights_;
  std::unique_ptr<Design> design_;
  std::shared_ptr<const std::vector<Column>> columns_;
  std::vector<double> shift_;
  std::optional<PlainRows> plain_;
  Index variables_ = 0;
  std::optional<PackedColumns> packed_;

  std::vector<Buffer<double>> scratch_;    // One for each worker.
  std::vector<Buffer<double>> gradients_;  // One for each chunk.
  Buffer<double> narrow_;
  Table<float> slopes_;
};

}  // namespace

std::unique_ptr<Data> local_data(const Dataset& dataset, Weights weights, const Family& family,
                                 Team& team, Visits visits) {
  if (weights.total == 0) refuse_zero_weights();
  return std::make_unique<LocalData>(dataset, std::move(weights), family, team, visits);
}

}  // namespace lambdapath::engine
