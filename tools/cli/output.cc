#include "tools/cli/output.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iostream>

#include "proto/framing.h"
#include "tools/common/error.h"

namespace tfmemtrace::cli {
namespace {

void CheckIsNoTrace(const std::string& file) {
  std::error_code error;
  if (file.ends_with(framing::kExtension) ||
      std::filesystem::canonical(file, error).extension() == framing::kExtension) {
    throw InputError("will not write over the trace " + file);
  }
}

}  // namespace

void CheckWritable(const std::string& file) {
  if (IsStdout(file)) return;
  CheckIsNoTrace(file);
  const std::filesystem::path folder = std::filesystem::absolute(file).parent_path();
  // With its slash, a folder's name does not pass for that of a file.
  const std::filesystem::path target =
      access(file.c_str(), F_OK) == 0 ? file : (folder / "").string();
  if (access(target.c_str(), W_OK) != 0 || std::filesystem::is_directory(file)) {
    throw InputError("cannot write " + file);
  }
}

void WriteResult(std::string_view result, const std::string& file) {
  if (IsStdout(file)) {
    if (!(std::cout << result).flush()) throw InputError("cannot write to standard output");
    return;
  }
  CheckIsNoTrace(file);
  std::ofstream output(file, std::ios::binary);
  (output << result).flush();
  if (!output) throw Cannot("write", file);
}

}  // namespace tfmemtrace::cli
