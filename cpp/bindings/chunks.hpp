// Fits on rows that lie elsewhere: the driver's side and the workers'.
#pragma once

#include "api/checks.hpp"
#include "arrays.hpp"
#include "engine/engine.hpp"

namespace lambdapath {

inline PathData fit_chunks(std::pair<Index, Index> shape, Index predictors, bool sparse,
                           const Options& options, const py::function& exchange,
                           const py::function& progress) {
  const py::gil_scoped_release released;
  check_options(options, shape.second, predictors);
  Monitor monitor([&](Index done, Index /*total*/) {
    const py::gil_scoped_acquire gil;
    progress(done);
    return true;
  });
  Team team(thread_count(options.n_threads), monitor);
  const auto ask = [&](const std::string& request) {
    const py::gil_scoped_acquire gil;
    return exchange(py::bytes(request)).cast<std::string>();
  };
  PathData path =
      best_engine().fit({shape.first, shape.second, predictors, sparse, ask}, options, team);
  monitor.report();
  return path;
}

// Each request comes with the rows that its fold leaves out.
inline py::list answer(const PythonMatrix& x, const Floats& y, const std::optional<Floats>& weights,
                       const std::optional<Floats>& offset, std::string_view family,
                       const std::vector<std::pair<std::string, Array<Index>>>& requests) {
  const Dataset chunk{x.view(), table_of(y), table_of(weights), table_of(offset)};
  std::vector<std::string> replies;
  {
    const py::gil_scoped_release released;
    check_dataset(chunk, family_named(family));
    Monitor monitor;
    Team team(1, monitor);
    for (const auto& [request, left_out] : requests) {
      check_indices("a fold", left_out.data(), left_out.size(), chunk.x.rows);
      replies.push_back(best_engine().answer(request, chunk, vector_of(left_out), team));
    }
  }
  py::list result;
  for (const std::string& reply : replies) result.append(py::bytes(reply));
  return result;
}

inline void bind_chunks(py::module_& module) {
  using namespace py::literals;
  module.def("fit_chunks", fit_chunks, "shape"_a, "predictors"_a, "sparse"_a, "options"_a,
             "exchange"_a, "progress"_a);
  module.def("answer", answer, "x"_a, "y"_a, "weights"_a, "offset"_a, "family"_a, "requests"_a);
  module.def("combine", [](std::string_view first, std::string_view second) {
    return py::bytes(best_engine().combine(first, second));
  });
}

}  // namespace lambdapath
