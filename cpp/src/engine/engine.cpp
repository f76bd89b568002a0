#include "engine/engine.hpp"

#include "engine/data/local_data.hpp"
#include "engine/data/remote_data.hpp"
#include "engine/matrix/product.hpp"
#include "engine/path/path.hpp"

namespace lambdapath::engine {
namespace {

class CompiledEngine final : public Engine {
 public:
  void check_response(lambdapath::Family family, const TableView& y) const override {
    family_of(family).check(y);
  }

  PathData fit(const Dataset& dataset, const Options& options, const std::vector<Index>& left_out,
               Team& team) const override {
    const auto data =
        local_data(dataset, training_weights(dataset.weights, dataset.x.rows, left_out),
                   family_of(options.family), team, Visits::many);
    PathData path = fit_path(*data, options, team);
    path.has_offset = !dataset.offset.absent();
    return path;
  }

  PathData fit(const RemoteRows& rows, const Options& options, Team& team) const override {
    return fit_path(*remote_data(rows, options.family), options, team);
  }

  std::string answer(std::string_view request, const Dataset& chunk,
                     const std::vector<Index>& left_out, Team& team) const override {
    return engine::answer(request, chunk, left_out, team);
  }

  std::string combine(std::string_view first, std::string_view second) const override {
    return engine::combine(first, second);
  }

  void product(const ProductRequest& request, double* out, Team& team) const override {
    engine::product(request, out, team);
  }

  // The Hessian of a gaussian problem, whose y plays no part.
  WeightedGram weighted_gram(const MatrixView& x, const TableView& weights,
                             Team& team) const override {
    const auto data = local_data({x, weights, weights, {}}, training_weights(weights, x.rows, {}),
                                 family_of(lambdapath::Family::gaussian), team, Visits::one);
    const Summary summary = data->summarise();
    WeightedGram result;
    auto columns = std::make_shared<std::vector<Column>>();
    std::vector<Index> all{kIntercept};
    for (Index j = 0; j < x.columns; ++j) {
      const double sd = summary.columns[j].sd;
      result.centre.push_back(summary.centre(j));
      result.scale.push_back(sd > 0 ? sd : 1);
      columns->push_back({j, result.centre[j], 1 / result.scale[j]});
      all.push_back(j);
    }
    data->standardise(columns, {0});
    data->select(all);
    Symmetric<double> gram;
    data->gram(Table<double>(all.size(), Wide::Zero()), 0, 1, gram);
    for (Index a = 0; a < gram.size; ++a) {
      for (Index b = 0; b < gram.size; ++b)
        result.matrix.push_back(gram(a, b) * summary.total_weight);
    }
    return result;
  }

  void require_finite(const MatrixView& x, const char* name) const override {
    engine::require_finite(x, name);
  }

  void to_means(lambdapath::Family family, Index predictors,
                std::vector<double>& links) const override {
    for (Index first = 0; first < length(links); first += predictors) {
      family_of(family).to_mean(&links[first], predictors);
    }
  }
};

constexpr CompiledEngine kEngine{};

}  // namespace
}  // namespace lambdapath::engine

// The only symbol that each copy of the engine exports.
extern "C" const lambdapath::Engine* LAMBDAPATH_ENGINE_ENTRY() {
  return &lambdapath::engine::kEngine;
}
