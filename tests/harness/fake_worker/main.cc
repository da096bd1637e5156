// A worker that reports made-up times and does no work, so that tests depend on no real timing.
// A model named after a fault shows that fault. The environment sets the rest:
//
//   FAKE_MS          a call's milliseconds on one thread (500)
//   FAKE_COMPILE_S   a cold compile's seconds (2)
//   FAKE_MB          memory to touch
//   FAKE_KERNEL      the implementation of its second operator
//   FAKE_FAULT       a fault for every model
//   FAKE_READ_S      seconds to read the model, which are no part of the compile
//   FAKE_FACTORS     a file with a factor for a call's time, a folder of them, or "model"
//   FAKE_FLAG        a file whose existence doubles that time
//   FAKE_PLUGIN      a library with a factor, which it opens and closes in its twelfth call
//   FAKE_STALLS      every so many calls, one takes 30 times as long
//   FAKE_HELPER      nine requests in ten compete with its own thread, and take twice as long
//   FAKE_CHILD_MB    memory for a child to touch
//   FAKE_STATE       a file that it reads and rewrites
//   FAKE_TRACE       a file that gets a line for each request

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <string>
#include <thread>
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

double FactorIn(const std::filesystem::path& path) {
  double factor = 1;
  if (std::filesystem::is_directory(path)) {
    for (const auto& entry : std::filesystem::directory_iterator(path)) factor *= FactorIn(entry);
  } else if (std::ifstream file(path); file) {
    file >> factor;
  }
  return factor;
}

double FactorOfPlugin(const std::string& path) {
  void* plugin = dlopen(path.c_str(), RTLD_NOW);
  const double factor = reinterpret_cast<double (*)()>(dlsym(plugin, "FakeLibraryFactor"))();
  dlclose(plugin);
  return factor;
}

// Returns once the child holds the memory.
void StartChild(size_t megabytes) {
  std::array<int, 2> ready{};
  char byte = 0;
  if (pipe(ready.data()) != 0) std::abort();
  if (fork() == 0) {
    const std::vector<char> memory(megabytes << 20, 1);
    if (write(ready[1], memory.data(), 1) == 1) pause();
  }
  if (read(ready[0], &byte, 1) != 1) std::abort();
}

void Spin() {
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(6);
  while (std::chrono::steady_clock::now() < end) std::this_thread::yield();
}

class FakeWorker {
 public:
  json Answer(const json& request) {
    const std::string op = request["op"];
    if (op == "load") subject_ = request["case"];
    std::ofstream(Variable("FAKE_TRACE"), std::ios::app)
        << op << ' ' << subject_.value("model", "") << '\n';
    if (op == "models") return Models();
    if (op == "bf16") return {{"ok", true}, {"bf16", "emulated"}};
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
    if (!Variable("FAKE_CHILD_MB").empty()) StartChild(Number("FAKE_CHILD_MB", "0"));
    if (const std::string state = Variable("FAKE_STATE"); !state.empty()) {
      const double starts = FactorIn(state);
      std::ofstream(state + ".new") << starts + 1;
      std::filesystem::rename(state + ".new", state);
    }
    json executed = subject_;
    if (Shows("other_batch")) executed["batch"] = 77;
    if (Shows("no_seq")) executed["seq"] = nullptr;
    double compile_s = Number("FAKE_COMPILE_S", "2");
    if (const std::string cache = Variable("NIGHTBENCH_CACHE_DIR"); !cache.empty()) {
      if (!std::filesystem::create_directory(cache + "/compiled")) compile_s = 0.01;
    }
    return {{"ok", true},
            {"case", executed},
            {"compile_s", compile_s},
            {"load_s", compile_s + Number("FAKE_READ_S", "0")},
            {"compile_phases", {{"fold", compile_s}}},
            {"gflop", 2},
            {"workload", Variable("FAKE_WORKLOAD", "seeded")},
            {"versions", {{"library", std::to_string(FakeLibraryFactor())}}}};
  }

  double Seconds() const {
    const std::string factors = Variable("FAKE_FACTORS");
    const double factor =
        FactorIn(factors == "model" ? subject_["model"].get<std::string>() : factors) *
        (std::filesystem::exists(Variable("FAKE_FLAG")) ? 2 : 1) * plugin_factor_;
    return Number("FAKE_MS", "500") / 1e3 * (subject_["backend"] == "eager" ? 2 : 1) * factor *
           FakeLibraryFactor() * (1 + Number("NIGHTBENCH_EXTRA_WORK", "0")) /
           subject_["threads"].get<int>();
  }

  json Run(int calls) {
    if (Shows("crash")) {
      std::cerr << "last words " << Variable("FAKE_TOKEN") << '\n';
      std::_Exit(9);
    }
    while (Shows("hang") && !std::filesystem::exists(Variable("FAKE_RELEASE"))) usleep(10'000);
    if (Shows("garble")) return {{"ok", true}, {"seconds", "soon"}};
    const bool has_helper = !Variable("FAKE_HELPER").empty(),
               is_helped = has_helper && ++requests_ % 10 > 0;
    if (has_helper) {
      const std::jthread helper([=] { is_helped ? Spin() : void(); });
      Spin();
    }
    const int period = std::stoi(Variable("FAKE_STALLS", "0"));
    std::vector<double> seconds(calls, Shows("zero") ? 0 : Seconds() * (is_helped ? 2 : 1));
    for (double& call : seconds) {
      if (++calls_ == 12 && !Variable("FAKE_PLUGIN").empty())
        plugin_factor_ = FactorOfPlugin(Variable("FAKE_PLUGIN"));
      if (period > 0 && calls_ % period == 0) call *= 30;
    }
    return {{"ok", true}, {"seconds", seconds}};
  }

  json Check() const {
    const bool passed =
        !Shows("wrong") && !Shows("partly_wrong") && !std::filesystem::exists("wrong");
    const json check = {{"name", "against eager"},
                        {"error", passed ? 1e-6 : 0.5},
                        {"limit", 1e-4},
                        {"passed", passed}};
    return {{"ok", true},
            {"passed", passed || Shows("partly_wrong")},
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
  double plugin_factor_ = 1;
  int calls_ = 0;
  int requests_ = 0;
};

}  // namespace

int main() {
  FakeWorker worker;
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << worker.Answer(json::parse(line)) << '\n' << std::flush;
  }
}
