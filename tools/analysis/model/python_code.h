// Tells the user's Python code from libraries, and says what a stack was doing.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tools/trace/catalog.h"

namespace tfmemtrace {

// What holds for a whole Python stack.
struct StackTraits {
  std::optional<SourceLine> user_line;  // The innermost.
  Id over_one_model = 0;  // The outermost call of a library's loop over the parts of one model.
  std::string_view calling_file;  // Of the innermost frame outside any tf.function.
  bool known = false;
  bool importing = false;  // The user's line imports a library.
  bool keras = false;
  bool session = false;     // Within a session's methods.
  bool v1 = false;          // Building a graph, or in a module that only graphs use.
  bool function = false;    // Tracing, running or loading a tf.function.
  bool tensorflow = false;  // In any of TensorFlow's files.
};

class PythonCode {
 public:
  // If `user_code` has parts of paths, they alone say which files are the user's.
  PythonCode(const Catalog& catalog, std::vector<std::string> user_code);

  bool IsUsers(std::string_view file) const;

  const StackTraits& Of(Id frame) const;

 private:
  struct File {
    StackTraits traits;  // What any frame in it gives to a stack.
    bool is_users = false;
  };

  void FindEntryPackages();
  StackTraits Extend(StackTraits traits, const Frame& frame) const;

  const Catalog* catalog_;
  std::vector<std::string> user_code_;
  std::set<std::string_view> entry_packages_;
  mutable IdMap<StackTraits> traits_;
  mutable IdMap<File> files_;
};

}  // namespace tfmemtrace
