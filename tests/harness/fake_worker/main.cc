// A worker that reports made-up times and does no work, so that tests depend on no real timing.
// A model named after a fault shows that fault. The environment sets the rest:
//
//   FAKE_MS          a call's milliseconds on one thread (500)
//   FAKE_COMPILE_S   a cold compile's seconds (2)
//   FAKE_MB          memory to touch
//   FAKE_KERNEL      the implementation of its second operator
//   FAKE_FAULT       a fault for every model
//   FAKE_HOST        a file with a factor that slows every build alike
//   FAKE_TRACE       a file that gets a line for each request

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

extern "C" double FakeLibraryFactor();

namespace {

using nlohmann::json;

std::string Variable(const char* name, const char* otherwise = "") {
  const char* value = std::getenv(name);
  return value ? value : otherwise;
}

double Number(const char* name, const char* otherwise) {
  return std::stod(Variable(name, otherwise));
}

class FakeWorker {
 public:
  json Answer(const json& request) {
    const std::string op = request["op"];
    if (op == "load") subject_ = request["case"];
    std::ofstream(Variable("FAKE_TRACE"), std::ios::app)
        << op << ' ' << subject_.value("model", "") << '\n';
    if (op == "models") return Models();
    if (op == "load") return Load();
    if (op == "run") return Run(request["calls"]);
    if (Shows("minimal")) return {{"ok", false}, {"error", "unsupported"}};
    if (op == "check") return Check();
    if (op == "profile") return Profile();
    std::ofstream(request["path"].get<std::string>()) << "outputs";
    return {{"ok", true}};
  }

 private:
  bool Shows(const std::string& fault) const {
    return subject_["model"] == fault || Variable("FAKE_FAULT") == fault;
  }

  static json Models() {
    return json::parse(R"({"ok": true, "models": [
        {"name": "convnet", "suite": "vision", "batch": 8, "seq": null, "parameters": 1000, "gflop": 2},
        {"name": "Seq2Seq", "aliases": ["Translator"], "batch": 4, "seq": 64, "gflop": 9}]})");
  }

  json Load() {
    if (Shows("unknown"))
      return {{"ok", false}, {"error", "no such model"}, {"unknown_model", true}};
    if (Shows("specialized")) {
      return {{"ok", false}, {"error", "node reshape_3"}, {"status", "dynamic_specialized"}};
    }
    if (Shows("minimal")) return {{"ok", true}};
    memory_.assign(static_cast<size_t>(Number("FAKE_MB", "0")) << 20, 1);
    json executed = subject_;
    if (Shows("other_batch")) executed["batch"] = 77;
    double compile_s = Number("FAKE_COMPILE_S", "2");
    if (const std::string cache = Variable("NIGHTBENCH_CACHE_DIR"); !cache.empty()) {
      if (!std::filesystem::create_directory(cache + "/compiled")) compile_s = 0.01;
    }
    return {{"ok", true},
            {"case", executed},
            {"compile_s", compile_s},
            {"compile_phases", {{"fold", compile_s}}},
            {"gflop", 2},
            {"workload", Variable("FAKE_WORKLOAD", "seeded")},
            {"versions", {{"library", std::to_string(FakeLibraryFactor())}}}};
  }

  double Seconds() const {
    double host = 1;
    if (std::ifstream file(Variable("FAKE_HOST")); file) file >> host;
    return Number("FAKE_MS", "500") / 1e3 * (subject_["backend"] == "eager" ? 2 : 1) * host *
           FakeLibraryFactor() * (1 + Number("NIGHTBENCH_EXTRA_WORK", "0")) /
           subject_["threads"].get<int>();
  }

  json Run(int calls) const {
    if (Shows("crash")) {
      std::cerr << "last words " << Variable("FAKE_TOKEN") << '\n';
      std::_Exit(9);
    }
    while (Shows("hang") && !std::filesystem::exists(Variable("FAKE_RELEASE"))) usleep(10'000);
    if (Shows("garble")) return {{"ok", true}, {"seconds", "soon"}};
    return {{"ok", true}, {"seconds", std::vector(calls, Shows("zero") ? 0 : Seconds())}};
  }

  json Check() const {
    const bool passed = !Shows("wrong");
    const json check = {{"name", "against eager"},
                        {"error", passed ? 1e-6 : 0.5},
                        {"limit", 1e-4},
                        {"passed", passed}};
    return {{"ok", true},
            {"passed", passed},
            {"compiles", 1},
            {"sizes_run", json::parse(R"([{"batch": 1}, {"batch": 2}, {"batch": 3}])")},
            {"checks", json::array({check})}};
  }

  json Profile() const {
    const json stem = {{"name", "stem"},
                       {"op", "Conv"},
                       {"implementation", "jit:avx2"},
                       {"seconds", 0.001},
                       {"gflop", 0.05}};
    const json head = {{"name", "head"},
                       {"op", "MatMul"},
                       {"implementation", Variable("FAKE_KERNEL", "gemm:jit")},
                       {"seconds", Seconds() - 0.001}};
    return {{"ok", true}, {"operators", {stem, head}}};
  }

  json subject_ = json::object();
  std::vector<char> memory_;
};

}  // namespace

int main() {
  FakeWorker worker;
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << worker.Answer(json::parse(line)) << '\n' << std::flush;
  }
}
