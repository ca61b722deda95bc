#include "tools/analysis/model/python_code.h"

#include <algorithm>

#include "tools/analysis/model/installed.h"
#include "tools/common/text.h"

namespace tfmemtrace {
namespace {

// Installed programs that run the user's code, and are not it.
const std::set<std::string_view> kLaunchers = {"IPython",
                                               "_pytest",
                                               "absl",
                                               "accelerate",
                                               "celery",
                                               "coverage",
                                               "debugpy",
                                               "gunicorn",
                                               "horovod",
                                               "ipykernel",
                                               "ipykernel_launcher.py",
                                               "joblib",
                                               "keras",
                                               "loky",
                                               "mpi4py",
                                               "papermill",
                                               "pyspark",
                                               "pytest",
                                               "ray",
                                               "tensorflow",
                                               "tensorflow_core",
                                               "torch",
                                               "uvicorn"};

bool IsStandardLibrary(std::string_view file) {
  return PackageOf(file).empty() &&
         (file.starts_with("<frozen ") || ContainsAny(file, {"/lib/python3", "/lib64/python3"}));
}

// AutoGraph's output. TensorFlow before 2.8 gave it tempfile's own name: "tmp", 8 characters.
bool IsGenerated(std::string_view file) {
  const std::string_view name = BaseName(file);
  return name.starts_with("__autograph_generated_file") ||
         (name.size() == 14 && name.starts_with("tmp") && Contains(file, "/tmp/"));
}

// The few lines that pip writes for a package's command.
bool IsConsoleScript(std::string_view file) {
  return file.substr(0, file.rfind('/') + 1).ends_with("/bin/") && !file.ends_with(".py");
}

// Cython gives its frames the relative paths of the files that they were compiled from.
bool IsCython(std::string_view file) {
  return !file.starts_with('/') && (file.ends_with(".pyx") || file.ends_with(".pxd"));
}

StackTraits TraitsOfFile(std::string_view file) {
  StackTraits traits;
  traits.importing = file.starts_with("<frozen importlib");
  const std::string_view package = PackageOf(file);
  traits.tensorflow = package == "tensorflow" || package == "tensorflow_estimator" ||
                      ContainsAny(file, {"/tensorflow/python/", "/tensorflow_core/"});
  traits.keras = package == "keras" || package == "tf_keras" ||
                 (traits.tensorflow && Contains(file, "/python/keras/"));
  if (!traits.tensorflow) return traits;
  traits.session = file.ends_with("/client/session.py");
  traits.v1 = ContainsAny(file, {"/op_def_library.py", "/summary/writer/", "/training/saver.py",
                                 "/monitored_session.py", "/framework/importer.py",
                                 "/framework/meta_graph.py", "/estimator/"});
  traits.function =
      ContainsAny(file, {"/polymorphic_function/", "/eager/function.py", "/eager/def_function.py",
                         "/eager/wrap_function.py", "/func_graph.py", "/saved_model/load.py",
                         "/saved_model/save.py"});
  return traits;
}

// A loader goes through a model's functions, and a first step has the optimizer go through its
// weights. What the user calls directly is left out: nothing else need run between two such calls.
bool LoopsOverOneModel(const StackTraits& caller, const SourceLine& line) {
  if (line.function == "__init__") return line.file.ends_with("/saved_model/load.py");
  return caller.keras && Contains(line.file, "/optimizers/") &&
         (line.function == "build" || line.function == "_create_all_weights");
}

}  // namespace

PythonCode::PythonCode(const Catalog& catalog, std::vector<std::string> user_code)
    : catalog_(&catalog), user_code_(std::move(user_code)) {
  FindEntryPackages();
}

// An installed package is the user's if the process was started as one of its programs.
void PythonCode::FindEntryPackages() {
  for (const auto& [id, frame] : catalog_->frames()) {
    const SourceLine line = catalog_->LineOf(frame);
    const Frame* caller = catalog_->FindFrame(frame.caller);
    const SourceLine from = caller != nullptr ? catalog_->LineOf(*caller) : SourceLine();
    const bool is_main =
        line.function == "<module>" && (frame.caller == 0 || from.function == "_run_code");
    if (!is_main && !IsConsoleScript(from.file)) continue;
    const std::string_view package = PackageOf(line.file);
    if (!package.empty() && !kLaunchers.contains(package)) entry_packages_.insert(package);
  }
}

bool PythonCode::IsUsers(std::string_view file) const {
  if (!user_code_.empty()) {
    return std::ranges::any_of(user_code_, [&](const auto& part) { return Contains(file, part); });
  }
  if (catalog_->FindCell(file) != nullptr) return true;
  if (file.starts_with('<')) return file == "<stdin>" || Contains(file, "python-input-");
  if (const std::string_view package = PackageOf(file); !package.empty()) {
    return entry_packages_.contains(package);
  }
  return !file.empty() && !IsStandardLibrary(file) && !IsGenerated(file) && !IsCython(file) &&
         !TraitsOfFile(file).tensorflow;
}

StackTraits PythonCode::Extend(StackTraits traits, const Frame& frame) const {
  const SourceLine line = catalog_->LineOf(frame);
  const auto [entry, added] = files_.try_emplace(frame.file);
  if (added) entry->second = {TraitsOfFile(line.file), IsUsers(line.file)};
  const auto& [file, is_users] = entry->second;

  // "<string>" is the user's for python -c. Further in, it is what a library passed to exec().
  if (is_users || (frame.caller == 0 && line.file == "<string>" && user_code_.empty())) {
    traits.user_line = line;
    traits.importing = false;
  }
  if (traits.over_one_model == 0 && LoopsOverOneModel(traits, line)) {
    traits.over_one_model = frame.caller;
  }
  traits.known = true;
  traits.importing |= file.importing;
  traits.keras |= file.keras;
  traits.session |= file.session;
  const bool adds_op = line.function.starts_with("_create_op") || line.function == "create_op";
  traits.v1 |= file.v1 || (file.tensorflow && adds_op);
  traits.function |= file.function;
  traits.tensorflow |= file.tensorflow;
  if (!traits.function && !line.file.ends_with("/traceback_utils.py"))
    traits.calling_file = line.file;
  return traits;
}

const StackTraits& PythonCode::Of(Id frame) const {
  // Each frame gets its entry before its caller is looked at, so a cycle ends the walk too.
  std::vector<Id> unknown;
  Id outer = frame;
  while (traits_.try_emplace(outer).second && catalog_->FindFrame(outer) != nullptr) {
    unknown.push_back(outer);
    outer = catalog_->FindFrame(outer)->caller;
  }
  std::ranges::reverse(unknown);
  for (const Id id : unknown) {
    traits_[id] = Extend(traits_[outer], *catalog_->FindFrame(id));
    outer = id;
  }
  return traits_[frame];
}

}  // namespace tfmemtrace
