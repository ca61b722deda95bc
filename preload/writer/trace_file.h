// The trace on disk: creates it, and appends compressed chunks.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>
#include <string_view>

struct ZSTD_CCtx_s;

namespace tfmemtrace {

class TraceFile {
 public:
  // Where a process of this run writes, if `attempt` names before it were taken.
  static std::string PathFor(const std::string& directory, std::string_view run, pid_t process,
                             int attempt = 0);

  // On false, error() says what went wrong.
  bool Create(const std::string& directory, std::string_view run);
  bool Append(std::string_view chunk);

  bool is_open() const { return descriptor_ >= 0; }
  uint64_t size() const { return size_; }
  const std::string& error() const { return error_; }

 private:
  bool Adopt(int descriptor);
  bool Write(std::string_view bytes);
  bool CheckDescriptor();
  bool Fail(std::string_view action);

  std::string path_;
  int descriptor_ = -1;
  struct stat identity_ = {};
  uint64_t size_ = 0;
  ZSTD_CCtx_s* compressor_ = nullptr;
  std::string frame_;
  std::string error_;
};

}  // namespace tfmemtrace
