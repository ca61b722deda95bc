// What a trace's ids stand for. Any id may be unknown, and then stands for nothing.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "proto/trace_schema.h"
#include "symbolizer/symbolizer.h"
#include "tools/trace/id_map.h"

namespace tfmemtrace {

namespace proto {
class Chunk;
}

using Id = uint64_t;

// A line of source code. The views are valid as long as the trace.
struct SourceLine {
  std::string_view file;
  uint32_t line = 0;
  std::string_view function;

  // A comprehension or a lambda is another function, and can be on the line of its caller.
  bool SharesLineWith(const SourceLine& other) const {
    return file == other.file && line == other.line;
  }

  auto operator<=>(const SourceLine&) const = default;
};

struct Frame {
  Id caller = 0;
  Id file = 0;
  Id function = 0;
  uint32_t line = 0;
};

struct Op {
  Id name = 0;
  Id type = 0;
};

// The op that calls a tf.function has that function's name for its type.
inline bool IsFunctionCall(std::string_view op_type) {
  return op_type.starts_with("__inference_") || op_type.starts_with("__forward_");
}

struct Stage {
  Id consumer = 0;
  Id kind = 0;
  Id built_at = 0;
  double since = 0;  // The time of the last tick before its first iterator.
};

struct Module {
  ModuleFile file;
  IdMap<Symbols> packed;  // By address.
};

using schema::MemoryKind;

struct Memory {
  std::string name = "host";
  MemoryKind kind = MemoryKind::kHost;
  uint32_t device = 0;

  bool IsRam() const { return kind != MemoryKind::kDevicePool && kind != MemoryKind::kDevice; }
  // Its blocks are segments, threads and the like. See Memory in trace.proto.
  bool IsMeasured() const { return kind >= MemoryKind::kShared; }
  // It is shown under the host's name, and has no peak of its own.
  bool IsPartOfHost() const { return IsMeasured() && kind != MemoryKind::kShared; }
  bool IsHost() const { return kind == MemoryKind::kHost || IsPartOfHost(); }
  // In RAM, but no part of the process's own anonymous memory.
  bool IsOutside() const {
    return kind == MemoryKind::kShared || kind == MemoryKind::kCopied ||
           kind == MemoryKind::kChildren;
  }
};

class Catalog {
 public:
  // Returns the number of stages and modules that there was no room for.
  uint64_t Add(const proto::Chunk& chunk, double time);

  // About what it takes of memory, with what the analysis notes on each frame.
  uint64_t Bytes() const;

  // Copies a stack that another process of the job defined.
  void BorrowStack(const Catalog& other, Id frame);

  // For ResolveCells. A cell's text is from its notebook, never from the trace, and may be empty.
  void SetCell(Id file, const std::string& name, const std::string& text);
  void SetFrame(Id id, const Frame& frame) { frames_.at(id) = frame; }
  const std::string* FindCell(std::string_view name) const;
  bool has_cells() const { return !cells_.empty(); }

  std::string_view Text(Id id) const;
  const Frame* FindFrame(Id id) const;
  const Stage* FindStage(Id id) const;
  const Module* FindModule(uint32_t id) const;
  Memory MemoryOf(uint32_t id) const;
  std::string_view OpName(Id id) const;
  std::string_view OpType(Id id) const;
  std::string_view StageKind(Id id) const;

  SourceLine LineOf(const Frame& frame) const;
  std::vector<SourceLine> Stack(Id frame) const;  // Innermost first.

  const IdMap<Frame>& frames() const { return frames_; }
  const IdMap<Op>& ops() const { return ops_; }
  const std::map<Id, Stage>& stages() const { return stages_; }
  const std::map<uint32_t, Module>& modules() const { return modules_; }
  const std::map<uint32_t, Memory>& memories() const { return memories_; }  // Host too.

 private:
  void AddSymbols(const proto::Chunk& chunk);

  uint64_t name_bytes_ = 0;  // Of texts and symbols.
  IdMap<std::string> texts_;
  IdMap<Frame> frames_;
  IdMap<Op> ops_;
  std::map<Id, Stage> stages_;
  std::map<std::string, std::string, std::less<>> cells_;
  std::map<uint32_t, Module> modules_;
  std::map<uint32_t, Memory> memories_ = {{0, {}}};
};

}  // namespace tfmemtrace
