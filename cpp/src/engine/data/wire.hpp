// What the driver and the chunks of rows send each other, as bytes. Both ends run the same build.
#pragma once

#include <cstring>
#include <string>

#include "engine/data/data.hpp"

namespace lambdapath::engine {

// One call of Data, with all the state that it needs: a chunk remembers nothing.
struct Request {
  enum class Kind { summarise, evaluate, scan, single_gram, double_gram, movement };

  Kind kind = Kind::summarise;
  lambdapath::Family family = lambdapath::Family::gaussian;
  bool plain = false;
  int lane = 0;  // Or for `evaluate`, the number of lanes.
  Wide unit = Wide::Ones();
  std::vector<Column> columns;  // The selected ones, or for a scan all.
  std::vector<Index> selected;
  std::vector<double> shift;
  Table<double> coefficients;

  template <typename Self, typename Visit>
  static void fields(Self& self, const Visit& visit) {
    visit(self.kind, self.family, self.plain, self.lane, self.unit, self.columns, self.selected,
          self.shift, self.coefficients);
  }
};

// The answer for some rows, as if they were all. Its size does not depend on their number.
struct Reply {
  double weight = 0;  // Of the rows. If it is 0, the rest is empty.
  std::vector<double> means;
  std::vector<double> maxima;
  std::vector<double> witness;  // From the rows that have the first maximum.
  Moments moments;

  template <typename Self, typename Visit>
  static void fields(Self& self, const Visit& visit) {
    visit(self.weight, self.means, self.maxima, self.witness, self.moments);
  }
};

namespace wire {

template <typename T>
void write(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}
template <typename T>
void write(std::string& bytes, const std::vector<T>& values) {
  write(bytes, values.size());
  if (!values.empty())
    bytes.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
}

inline void require_room(std::string_view bytes, std::size_t count, std::size_t size) {
  if (count > bytes.size() / size)
    throw InputError("a message between driver and worker is cut short");
}
template <typename T>
void read(std::string_view& bytes, T& value) {
  require_room(bytes, 1, sizeof value);
  std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
  bytes.remove_prefix(sizeof value);
}
template <typename T>
void read(std::string_view& bytes, std::vector<T>& values) {
  std::size_t count = 0;
  read(bytes, count);
  require_room(bytes, count, sizeof(T));
  values.resize(count);
  for (T& value : values) read(bytes, value);
}

}  // namespace wire

template <typename Message>
std::string encoded(const Message& message) {
  std::string bytes;
  Message::fields(message, [&](const auto&... field) { (wire::write(bytes, field), ...); });
  return bytes;
}

template <typename Message>
Message decoded(std::string_view bytes) {
  Message message;
  Message::fields(message, [&](auto&... field) { (wire::read(bytes, field), ...); });
  return message;
}

}  // namespace lambdapath::engine
