#pragma once

#include <locale>
#include <sstream>
#include <string>

namespace lambdapath {

// Joins text and numbers into an error message.
template <typename... Parts>
std::string message(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

}  // namespace lambdapath
