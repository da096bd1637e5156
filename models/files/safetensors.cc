#include "models/files/safetensors.h"

#include <fmt/ranges.h>
#include <hwy/base.h>
#include <unistd.h>

#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>

#include "engine/graph/graph.h"

namespace nightbench::models {
namespace {

using engine::DType;
using engine::Tensor;

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

// Room for some 100,000 tensors.
constexpr uint64_t kMaxHeaderBytes = 16 << 20;
// Each object or list takes some 80 bytes once it is parsed, and a tensor has three.
constexpr int64_t kMaxBrackets = 1'000'000;

struct StoredType {
  int64_t bytes;
  DType dtype;
  // Null where the file holds the very type that we use.
  void (*widen)(const std::byte* stored, const Tensor& tensor);
};

template <class Stored, class Used>
constexpr StoredType Stores() {
  const auto widen = [](const std::byte* stored, const Tensor& tensor) {
    const auto* values = reinterpret_cast<const Stored*>(stored);
    std::transform(values, values + tensor.elements(), tensor.data<Used>(),
                   [](Stored value) { return hwy::ConvertScalarTo<Used>(value); });
  };
  return {sizeof(Stored), std::is_same_v<Used, float> ? DType::kFloat32 : DType::kInt64,
          std::is_same_v<Stored, Used> ? nullptr : +widen};
}

const std::map<std::string, StoredType> kStoredTypes = {
    {"F32", Stores<float, float>()},          {"F64", Stores<double, float>()},
    {"F16", Stores<hwy::float16_t, float>()}, {"BF16", Stores<hwy::bfloat16_t, float>()},
    {"I64", Stores<int64_t, int64_t>()},      {"I32", Stores<int32_t, int64_t>()},
    {"I16", Stores<int16_t, int64_t>()},      {"I8", Stores<int8_t, int64_t>()},
    {"U32", Stores<uint32_t, int64_t>()},     {"U16", Stores<uint16_t, int64_t>()},
    {"U8", Stores<uint8_t, int64_t>()},       {"BOOL", Stores<uint8_t, int64_t>()},
};

}  // namespace

SafetensorsFile::SafetensorsFile(const std::filesystem::path& path) : path_(path) {
  std::error_code error;
  const auto file_bytes = static_cast<int64_t>(std::filesystem::file_size(path, error));
  if (error) Fail(error.message());
  stream_.open(path, std::ios::binary);
  if (!stream_) Fail(std::strerror(errno));

  uint64_t header_bytes = 0;
  stream_.read(reinterpret_cast<char*>(&header_bytes), sizeof header_bytes);
  if (!stream_ || stream_.peek() != '{') {
    Fail("this is not a safetensors file (a .bin, .pt or .npz file must be converted first)");
  }
  if (header_bytes > kMaxHeaderBytes) Fail("the header is larger than the limit of 16 MB");
  std::string text(header_bytes, '\0');
  if (!stream_.read(text.data(), std::ssize(text))) Fail("the file ends inside its header");
  const int64_t data_begin = stream_.tellg();
  if (std::ranges::count(text, '[') + std::ranges::count(text, '{') > kMaxBrackets) {
    Fail("the header is over the limit of a million objects and lists");
  }

  try {
    const nlohmann::json header = nlohmann::json::parse(text);
    for (const auto& [name, entry] : header.items()) {
      if (name == "__metadata__") continue;
      const auto counts = [&](const char* key) {
        const nlohmann::json& list = entry.at(key);
        if (!list.is_array() || std::ssize(list) > engine::kMaxRank ||
            !std::ranges::all_of(list, &nlohmann::json::is_number_integer)) {
          Fail(fmt::format("the {} of {} must be up to {} whole numbers", key, name,
                           engine::kMaxRank));
        }
        return list.get<engine::Ints>();
      };
      const engine::Ints offsets = counts("data_offsets");
      if (offsets.size() != 2) Fail(name + " must have two offsets");
      const int64_t begin = offsets[0], end = offsets[1];
      if (begin < 0 || end < begin) Fail("the offsets of " + name + " are out of order");
      if (end > file_bytes - data_begin) Fail("the file is truncated: it ends inside " + name);
      entries_[name] = {entry.at("dtype").get<std::string>(), counts("shape"), data_begin + begin,
                        end - begin};
    }
  } catch (const nlohmann::json::exception& fault) {
    Fail(std::string("the header is damaged: ") + fault.what());
  }
}

std::vector<std::string> SafetensorsFile::Names() const {
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) names.push_back(name);
  return names;
}

std::map<std::string, engine::Shape> SafetensorsFile::Shapes() const {
  std::map<std::string, engine::Shape> shapes;
  for (const auto& [name, entry] : entries_) shapes[name] = entry.shape;
  return shapes;
}

double SafetensorsFile::StoredBytes() const {
  double bytes = 0;
  for (const auto& [name, entry] : entries_) bytes += entry.bytes;
  return bytes;
}

Tensor SafetensorsFile::Read(const std::string& name) {
  if (!Has(name)) Fail("there is no tensor named " + name);
  const Entry& entry = entries_.at(name);
  const auto type = kStoredTypes.find(entry.dtype);
  if (type == kStoredTypes.end()) Fail(name + " has the unsupported type " + entry.dtype);
  const auto [element_bytes, dtype, widen] = type->second;
  if (!engine::IsWithinLimits(entry.shape) ||
      engine::Elements(entry.shape) * element_bytes != entry.bytes) {
    Fail(fmt::format("{} has {} bytes, which is not {} {}", name, entry.bytes, entry.dtype,
                     entry.shape));
  }
  Tensor tensor = Tensor::Allocate(dtype, entry.shape);
  const engine::Storage stored = widen ? engine::AllocateStorage(entry.bytes) : tensor.storage;
  if (!stream_.seekg(entry.begin).read(reinterpret_cast<char*>(stored.get()), entry.bytes)) {
    Fail(name + " cannot be read");
  }
  if (widen) widen(stored.get(), tensor);
  return tensor;
}

void SafetensorsFile::Fail(const std::string& reason) const {
  throw engine::InvalidModel(path_.string() + ": " + reason);
}

void WriteSafetensors(const std::filesystem::path& path, const engine::NamedTensors& tensors) {
  nlohmann::json header = nlohmann::json::object();
  int64_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    header[name] = {{"dtype", tensor.dtype == DType::kFloat32 ? "F32" : "I64"},
                    {"shape", tensor.shape()},
                    {"data_offsets", {offset, offset + tensor.bytes()}}};
    offset += tensor.bytes();
  }
  std::string text = header.dump();
  text.resize(kernels::RoundUp(std::ssize(text), 8), ' ');
  const uint64_t header_bytes = text.size();

  const std::filesystem::path partial = fmt::format("{}.{}.partial", path.string(), getpid());
  std::ofstream stream(partial, std::ios::binary);
  stream.write(reinterpret_cast<const char*>(&header_bytes), sizeof header_bytes) << text;
  for (const auto& [name, tensor] : tensors) stream.write(tensor.data<char>(), tensor.bytes());
  stream.close();
  if (!stream || std::rename(partial.c_str(), path.c_str()) != 0) {
    const std::string reason = std::strerror(errno);
    std::remove(partial.c_str());
    throw std::runtime_error(path.string() + " cannot be written: " + reason);
  }
}

}  // namespace nightbench::models
