// Rows that lie elsewhere, in chunks. Each call of Data becomes one request, which every chunk
// answers with its own LocalData.
#pragma once

#include "engine/data/data.hpp"
#include "engine/engine.hpp"

namespace lambdapath::engine {

std::unique_ptr<Data> remote_data(const RemoteRows& rows, lambdapath::Family family);

std::string answer(std::string_view request, const Dataset& chunk,
                   const std::vector<Index>& left_out, Team& team);

// The reply for the rows of both.
std::string combine(std::string_view first, std::string_view second);

}  // namespace lambdapath::engine
