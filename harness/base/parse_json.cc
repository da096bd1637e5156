#include "harness/base/parse_json.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>
#include <stdexcept>
#include <vector>

namespace nightbench {
namespace {

using nlohmann::json;

// A pass of its own, since the parser that takes a callback is quadratic in a list of objects.
class Validator : public json::json_sax_t {
 public:
  explicit Validator(bool unique_keys) : unique_keys_(unique_keys) {}

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(number_integer_t) override { return true; }
  bool number_unsigned(number_unsigned_t) override { return true; }
  bool number_float(number_float_t, const string_t&) override { return true; }
  bool string(string_t&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool start_object(size_t) override { return Enter(); }
  bool start_array(size_t) override { return Enter(); }
  bool end_object() override { return Leave(); }
  bool end_array() override { return Leave(); }

  bool key(string_t& name) override {
    if (!unique_keys_ || keys_.back().insert(name).second) return true;
    throw std::invalid_argument(fmt::format("the key {:.80?} is given twice in one object", name));
  }

  bool parse_error(size_t, const std::string&, const json::exception& error) override {
    std::string_view message = error.what();
    message.remove_prefix(message.find("] ") + 2);
    throw std::invalid_argument(fmt::format("{:.200}", message.substr(0, message.find("; last"))));
  }

 private:
  bool Enter() {
    keys_.emplace_back();
    if (keys_.size() <= kMaxJsonDepth) return true;
    throw std::invalid_argument(fmt::format("it is nested more than {} deep", kMaxJsonDepth));
  }

  bool Leave() {
    keys_.pop_back();
    return true;
  }

  bool unique_keys_;
  std::vector<std::set<std::string>> keys_;  // Of each open object or list.
};

}  // namespace

json ParseJson(std::string_view text, JsonAuthor author) {
  // The parser would take a zero byte for the end.
  if (text.find('\0') != std::string_view::npos) {
    throw std::invalid_argument("it holds zero bytes, as UTF-16 does; save it as UTF-8");
  }
  const bool typed = author == JsonAuthor::kPerson;
  Validator validator(typed);
  json::sax_parse(text, &validator, json::input_format_t::json, /*strict=*/true,
                  /*ignore_comments=*/typed);
  return json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/typed);
}

}  // namespace nightbench
