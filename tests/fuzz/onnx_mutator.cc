// Changes a model field by field. A changed byte would nearly always end in protobuf's parser.
#include <cmath>
#include <cstring>
#include <map>
#include <random>
#include <vector>

#include "models/onnx/import.h"
#include "tests/fuzz/onnx_text.h"
#include "tests/fuzz/target.h"

// Weak, so that this file also links without libFuzzer.
extern "C" [[gnu::weak]] size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

namespace nightbench::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

// A value in a message. The index counts only if the field is repeated.
struct Place {
  Message* message;
  const FieldDescriptor* field;
  int index;

  template <class Value, class One, class Many>
  void Set(Value value, One one, Many many) const {
    const Reflection* reflection = message->GetReflection();
    field->is_repeated() ? (reflection->*many)(message, field, index, value)
                         : (reflection->*one)(message, field, value);
  }
};

class Mutator {
 public:
  Mutator(onnx::ModelProto& model, unsigned seed) : random_(seed) { Survey(model); }

  void Mutate() {
    // Each kind of field is as likely as another, or weights and names would take every turn.
    const Place place = Any(std::next(places_.begin(), random_() % places_.size())->second);
    const FieldDescriptor::CppType type = place.field->cpp_type();
    if (type == FieldDescriptor::CPPTYPE_MESSAGE || random_() % 6 == 0) {
      Rearrange(place);
    } else if (type == FieldDescriptor::CPPTYPE_STRING) {
      SetText(place, place.field->name() == "op_type" ? Operator() : Any(texts_));
    } else if (type == FieldDescriptor::CPPTYPE_INT64) {
      place.Set(Integer(), &Reflection::SetInt64, &Reflection::SetRepeatedInt64);
    } else if (type == FieldDescriptor::CPPTYPE_INT32) {
      place.Set(Any<int32_t>({0, 1, 1, 6, 7, 7, 9, 11, -1}), &Reflection::SetInt32,
                &Reflection::SetRepeatedInt32);
    } else if (type == FieldDescriptor::CPPTYPE_FLOAT) {
      place.Set(Any<float>({0, 1, -1, 0.3F, 2.5F, 1e-30F, 3e9F, -1e30F, INFINITY, NAN}),
                &Reflection::SetFloat, &Reflection::SetRepeatedFloat);
    }
  }

 private:
  template <class T>
  T Any(const std::vector<T>& choices) {
    return choices[random_() % choices.size()];
  }

  int64_t Integer() {
    if (random_() % 4 != 0) return static_cast<int64_t>(random_() % 13) - 4;
    if (random_() % 2 == 0) return static_cast<int64_t>(random_() % 70);
    return Any<int64_t>({INT64_MAX, INT64_MIN, INT64_MIN + 1, INT32_MAX, INT32_MIN, 1 << 20,
                         int64_t{1} << 32, int64_t{1} << 62});
  }

  void Survey(Message& message) {
    const Reflection& reflection = *message.GetReflection();
    std::vector<const FieldDescriptor*> fields;
    reflection.ListFields(message, &fields);
    for (const FieldDescriptor* field : fields) {
      const bool many = field->is_repeated();
      for (int i = 0; i < (many ? reflection.FieldSize(message, field) : 1); ++i) {
        if (many || field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE)
          places_[field->full_name()].push_back({&message, field, i});
        if (field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
          Survey(many ? *reflection.MutableRepeatedMessage(&message, field, i)
                      : *reflection.MutableMessage(&message, field));
        } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
          texts_.push_back(many ? reflection.GetRepeatedString(message, field, i)
                                : reflection.GetString(message, field));
        }
      }
    }
  }

  void SetText(const Place& place, std::string text) {
    if (random_() % 4 == 0) {
      const size_t size = text.size();
      text.resize(size + 32);
      text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(text.data()), size, text.size()));
    }
    const Reflection& reflection = *place.message->GetReflection();
    if (place.field->is_repeated()) {
      reflection.SetRepeatedString(place.message, place.field, place.index, std::move(text));
    } else {
      reflection.SetString(place.message, place.field, std::move(text));
    }
  }

  // Removes the value, or adds one more of its kind.
  void Rearrange(const Place& place) {
    const auto [message, field, index] = place;
    const Reflection& reflection = *message->GetReflection();
    if (!field->is_repeated()) return reflection.ClearField(message, field);
    if (random_() % 2 == 0) {
      for (int i = index + 1; i < reflection.FieldSize(*message, field); ++i)
        reflection.SwapElements(message, field, i - 1, i);
      reflection.RemoveLast(message, field);
    } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
      const Place from = Any(places_.at(field->full_name()));
      const Message& other =
          from.message->GetReflection()->GetRepeatedMessage(*from.message, field, from.index);
      const std::string copy = other.SerializeAsString();
      Expect(reflection.AddMessage(message, field)->ParseFromString(copy), "a field can be copied");
    } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT64) {
      reflection.AddInt64(message, field, Integer());
    } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
      reflection.AddString(message, field, Any(texts_));
    }
  }

  std::string Operator() {
    static const std::vector<models::OnnxOperator> operators = models::OnnxOperators();
    return Any(operators).name;
  }

  std::mt19937 random_;
  std::map<std::string_view, std::vector<Place>> places_;  // By their field's name.
  std::vector<std::string> texts_ = {""};
};

}  // namespace
}  // namespace nightbench::fuzz

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  using namespace nightbench::fuzz;
  std::string bytes = AsBinary(AsBytes(data, size));
  onnx::ModelProto model;
  const bool by_field = seed % 16 != 0 && model.ParseFromString(bytes) && model.has_ir_version();
  if (by_field) {
    Mutator(model, seed).Mutate();
    bytes = model.SerializeAsString();
  }
  size = std::min(bytes.size(), room);
  std::memcpy(data, bytes.data(), size);
  return by_field ? size : LLVMFuzzerMutate(data, size, room);
}
