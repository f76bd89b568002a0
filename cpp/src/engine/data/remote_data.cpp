#include "engine/data/remote_data.hpp"

#include <cmath>

#include "engine/data/local_data.hpp"
#include "engine/data/weights.hpp"
#include "engine/data/wire.hpp"
#include "message.hpp"

namespace lambdapath::engine {
namespace {

using Kind = Request::Kind;

// Each of these lists the numbers of one answer, in the order in which a Reply holds them.

template <typename Visit>
void for_lanes_of(Wide& lanes, const Visit& visit) {
  for (Index l = 0; l < kLanes; ++l) visit(lanes[l]);
}

template <typename Visit>
void for_means(Summary& summary, const Visit& visit) {
  ResponseMeans& response = summary.response;
  for (std::vector<double>* means : {&response.y, &response.complement, &response.offset}) {
    for (double& mean : *means) visit(mean);
  }
}

template <typename Visit>
void for_means(Evaluation& evaluation, const Visit& visit) {
  for (Wide* total : {&evaluation.loss, &evaluation.curvature, &evaluation.residual}) {
    for_lanes_of(*total, visit);
  }
  for (Wide& lanes : evaluation.gradient) for_lanes_of(lanes, visit);
}

// By Cauchy and Schwarz, the chunks' error bounds add up as a mean of squares.
template <typename Visit>
void for_means(Scan& scan, const Visit& visit) {
  scan.error = scan.error.square();
  for_lanes_of(scan.error, visit);
  scan.error = scan.error.sqrt();
  for (Lanes<float>& lanes : scan.gradient) {
    for (Index l = 0; l < kLanes; ++l) visit(lanes[l]);
  }
}

template <typename T, typename Visit>
void for_means(Symmetric<T>& gram, const Visit& visit) {
  for (Index a = 0; a < gram.size; ++a) {
    for (Index b = 0; b <= a; ++b) visit(gram(a, b));
  }
}

template <typename Answer>
void put(Answer& answer, Reply& reply) {
  for_means(answer, [&](double value) { reply.means.push_back(value); });
}

// `answer` must already have its size.
template <typename Answer>
void take(const Reply& reply, Answer& answer) {
  std::size_t next = 0;
  for_means(answer, [&](auto& value) {
    value = static_cast<std::decay_t<decltype(value)>>(reply.means.at(next++));
  });
}

class RemoteData final : public Data {
 public:
  RemoteData(const RemoteRows& rows, lambdapath::Family family) : rows_(rows) {
    request_.family = family;
  }

  Summary summarise() override {
    Reply reply = ask(Kind::summarise, {});
    const std::vector<double> means(rows_.predictors);
    const std::vector<double>& most = reply.maxima;
    Summary summary{rows_.rows,
                    rows_.sparse,
                    reply.weight,
                    std::move(reply.moments),
                    {means, means, means},
                    {most.at(0), most.at(1), most.at(2), most.at(3), most.at(4)}};
    take(reply, summary);
    return summary;
  }

  void standardise(std::shared_ptr<const std::vector<Column>> columns,
                   std::vector<double> shift) override {
    columns_ = std::move(columns);
    request_.shift = std::move(shift);
  }

  void set_plain(bool plain) override { request_.plain = plain; }

  void select(const std::vector<Index>& columns) override {
    if (length(columns) * rows_.predictors > kMostGramVariables) {
      throw InputError(
          message("x is in chunks, where the working set may hold at most ", kMostGramVariables,
                  " coefficients, but this fit needs ", length(columns) * rows_.predictors,
                  ": raise lambda_min_ratio or alpha, set max_df, or load or memory-map x"));
    }
    request_.selected = columns;
  }

  Evaluation evaluate(const Table<double>& coefficients, int lanes) override {
    Evaluation result{{}, Table<double>(coefficients.size())};
    request_.lane = lanes;
    take(ask(Kind::evaluate, coefficients), result);
    return result;
  }

  void scan(const Table<double>& coefficients, const Wide& unit, Scan& result) override {
    result.gradient.resize(rows_.columns * rows_.predictors);
    request_.unit = unit;
    take(ask(Kind::scan, coefficients), result);
  }

  void gram(const Table<double>& coefficients, int lane, double unit,
            Symmetric<float>& result) override {
    ask_gram(Kind::single_gram, coefficients, lane, unit, result);
  }
  void gram(const Table<double>& coefficients, int lane, double unit,
            Symmetric<double>& result) override {
    ask_gram(Kind::double_gram, coefficients, lane, unit, result);
  }

  Movement movement(const Table<double>& change) override {
    const Reply reply = ask(Kind::movement, change);
    return {reply.maxima.at(1), reply.maxima.at(0), reply.witness};
  }

  // As if x were dense, for the driver does not know where its non-zeros lie.
  DesignSize size() const override {
    const double n = rows_.rows, m = length(request_.selected), all = n * rows_.columns;
    return {false, n * m, n * m * m, 3 * all, 8 * all};
  }

 private:
  Reply ask(Kind kind, const Table<double>& coefficients) {
    request_.kind = kind;
    request_.coefficients = coefficients;
    request_.columns.clear();
    if (kind == Kind::scan) {
      request_.columns = *columns_;
    } else {
      for (const Index j : request_.selected) {
        if (j != kIntercept) request_.columns.push_back((*columns_)[j]);
      }
    }
    auto reply = decoded<Reply>(rows_.exchange(encoded(request_)));
    if (reply.weight == 0) refuse_zero_weights();
    if (!std::isfinite(reply.weight)) throw InputError("weights have a sum that overflows");
    return reply;
  }

  template <typename T>
  void ask_gram(Kind kind, const Table<double>& coefficients, int lane, double unit,
                Symmetric<T>& result) {
    request_.lane = lane;
    request_.unit.setConstant(unit);
    result = Symmetric<T>(length(coefficients));
    take(ask(kind, coefficients), result);
    result.mirror(0, result.size);
  }

  const RemoteRows& rows_;
  Request request_;
  std::shared_ptr<const std::vector<Column>> columns_;
};

template <typename T>
void put_gram(Data& data, const Request& request, Reply& reply) {
  Symmetric<T> gram;
  data.gram(request.coefficients, request.lane, request.unit[0], gram);
  put(gram, reply);
}

void fill_reply(Data& data, const Request& request, Index columns, Reply& reply) {
  if (request.kind == Kind::summarise) {
    Summary summary = data.summarise();
    put(summary, reply);
    const Extremes& most = summary.extremes;
    reply.maxima = {most.weight, most.inverse_weight, most.y, most.offset, most.minus_offset};
    reply.moments = std::move(summary.columns);
    return;
  }
  auto all = std::make_shared<std::vector<Column>>(columns);
  for (const Column& column : request.columns) all->at(column.index) = column;
  data.standardise(all, request.shift);
  data.set_plain(request.plain);
  data.select(request.selected);
  if (request.kind == Kind::evaluate) {
    Evaluation evaluation = data.evaluate(request.coefficients, request.lane);
    put(evaluation, reply);
  } else if (request.kind == Kind::scan) {
    Scan scan;
    data.scan(request.coefficients, request.unit, scan);
    put(scan, reply);
  } else if (request.kind == Kind::single_gram) {
    put_gram<float>(data, request, reply);
  } else if (request.kind == Kind::double_gram) {
    put_gram<double>(data, request, reply);
  } else {
    const Movement movement = data.movement(request.coefficients);
    reply.maxima = {movement.harm, movement.largest};
    reply.witness = movement.wall;
  }
}

}  // namespace

std::unique_ptr<Data> remote_data(const RemoteRows& rows, lambdapath::Family family) {
  return std::make_unique<RemoteData>(rows, family);
}

std::string answer(std::string_view bytes, const Dataset& chunk, const std::vector<Index>& left_out,
                   Team& team) {
  const auto request = decoded<Request>(bytes);
  Weights weights = training_weights(chunk.weights, chunk.x.rows, left_out);
  Reply reply;
  if (weights.total > 0) {
    reply.weight = request.plain ? static_cast<double>(chunk.x.rows) : weights.total;
    const auto data =
        local_data(chunk, std::move(weights), family_of(request.family), team, Visits::one);
    fill_reply(*data, request, chunk.x.columns, reply);
  } else if (request.kind == Kind::summarise) {
    require_finite(chunk.x, "x");
  }
  return encoded(reply);
}

std::string combine(std::string_view first, std::string_view second) {
  auto a = decoded<Reply>(first), b = decoded<Reply>(second);
  if (b.weight > a.weight) std::swap(a, b);
  const double weight = a.weight + b.weight, share = b.weight / weight;
  for (std::size_t i = 0; i < b.means.size(); ++i) {
    a.means.at(i) += share * (b.means[i] - a.means.at(i));
  }
  if (!b.witness.empty() && b.maxima.at(0) > a.maxima.at(0)) a.witness = b.witness;
  for (std::size_t i = 0; i < b.maxima.size(); ++i) {
    a.maxima.at(i) = std::max(a.maxima.at(i), b.maxima[i]);
  }
  for (Index j = 0; j < length(b.moments); ++j) {
    a.moments.at(j) = pooled(a.moments.at(j), b.moments[j], share, j);
  }
  a.weight = weight;
  return encoded(a);
}

}  // namespace lambdapath::engine
