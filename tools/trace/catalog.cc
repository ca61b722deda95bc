#include "tools/trace/catalog.h"

#include "proto/framing.h"
#include "proto/trace.pb.h"

namespace tfmemtrace {
namespace {

// The analysis walks all stages for each finding, and opens a file for each module.
constexpr size_t kMostStages = 4096;
constexpr size_t kMostModules = 4096;
constexpr size_t kDefinitionBytes = 96;

template <typename Map>
bool HasRoom(const Map& map, typename Map::key_type id, size_t most) {
  return map.size() < most || map.contains(id);
}

template <typename Map>
const typename Map::mapped_type* Find(const Map& map, typename Map::key_type id) {
  const auto entry = map.find(id);
  return id == 0 || entry == map.end() ? nullptr : &entry->second;
}

MemoryKind KindOf(const proto::Memory& memory) {
  // A kind from a later release must not be added to the host's bytes.
  return proto::Memory::Kind_IsValid(memory.kind()) ? static_cast<MemoryKind>(memory.kind())
                                                    : MemoryKind::kDevice;
}

}  // namespace

uint64_t Catalog::Add(const proto::Chunk& chunk, double time) {
  uint64_t dropped = 0;
  for (const proto::Text& text : chunk.texts()) {
    const bool added = texts_.try_emplace(text.id(), text.value()).second;
    if (added) name_bytes_ += kDefinitionBytes + text.value().size();
  }
  for (const proto::Frame& frame : chunk.frames()) {
    frames_[frame.id()] = {frame.caller(), frame.file(), frame.function(), frame.line()};
  }
  for (const proto::Op& op : chunk.ops()) ops_[op.id()] = {op.name(), op.type()};
  for (const proto::Stage& stage : chunk.stages()) {
    if (HasRoom(stages_, stage.id(), kMostStages)) {
      stages_.try_emplace(stage.id(),
                          Stage{stage.consumer(), stage.kind(), stage.built_at(), time});
    } else {
      ++dropped;
    }
  }
  for (const proto::Module& module : chunk.modules()) {
    if (HasRoom(modules_, module.id(), kMostModules)) {
      modules_[module.id()].file = {module.path(), module.build_id(), module.file_size(),
                                    module.modified_ns()};
    } else {
      ++dropped;
    }
  }
  for (const proto::Memory& memory : chunk.memories()) {
    if (memory.id() == 0) continue;
    const std::string_view name = Text(memory.name());
    memories_[memory.id()] = {std::string(name.empty() ? "unknown" : name), KindOf(memory),
                              memory.device()};
    if (Memory& added = memories_[memory.id()]; added.IsPartOfHost()) added.name = "host";
  }
  AddSymbols(chunk);
  return dropped;
}

void Catalog::AddSymbols(const proto::Chunk& chunk) {
  for (const proto::Symbols& symbols : chunk.symbols()) {
    if (!HasRoom(modules_, symbols.module(), kMostModules)) continue;
    Module& module = modules_[symbols.module()];
    for (const proto::Symbols::Address& address : symbols.addresses()) {
      Symbols& packed = module.packed[address.address()] = Symbols();
      packed.reserve(address.symbols_size());
      name_bytes_ += kDefinitionBytes;
      for (const proto::Symbols::Symbol& symbol : address.symbols()) {
        packed.push_back({symbol.function(), symbol.file(), symbol.line()});
        name_bytes_ += kDefinitionBytes + symbol.function().size() + symbol.file().size();
      }
    }
  }
}

uint64_t Catalog::Bytes() const {
  return name_bytes_ + (2 * frames_.size() + ops_.size()) * kDefinitionBytes;
}

void Catalog::BorrowStack(const Catalog& other, Id id) {
  for (const Frame* frame = other.FindFrame(id); frame != nullptr && !frames_.contains(id);
       frame = other.FindFrame(id = frame->caller)) {
    frames_[id] = *frame;
    for (const Id text : {frame->file, frame->function}) texts_.try_emplace(text, other.Text(text));
  }
}

void Catalog::SetCell(Id file, const std::string& name, const std::string& text) {
  texts_[file] = name;
  cells_[name] = text;
}

const std::string* Catalog::FindCell(std::string_view name) const {
  const auto cell = cells_.find(name);
  return cell != cells_.end() ? &cell->second : nullptr;
}

std::string_view Catalog::Text(Id id) const {
  const std::string* text = Find(texts_, id);
  return text != nullptr ? *text : std::string_view();
}

const Frame* Catalog::FindFrame(Id id) const { return Find(frames_, id); }

const Stage* Catalog::FindStage(Id id) const { return Find(stages_, id); }

const Module* Catalog::FindModule(uint32_t id) const { return Find(modules_, id); }

Memory Catalog::MemoryOf(uint32_t id) const {
  const auto entry = memories_.find(id);
  return entry != memories_.end() ? entry->second : Memory{"unknown", MemoryKind::kDevice};
}

std::string_view Catalog::OpName(Id id) const {
  const Op* op = Find(ops_, id);
  return Text(op != nullptr ? op->name : 0);
}

std::string_view Catalog::OpType(Id id) const {
  const Op* op = Find(ops_, id);
  return Text(op != nullptr ? op->type : 0);
}

std::string_view Catalog::StageKind(Id id) const {
  const Stage* stage = FindStage(id);
  return Text(stage != nullptr ? stage->kind : 0);
}

SourceLine Catalog::LineOf(const Frame& frame) const {
  return {Text(frame.file), frame.line, Text(frame.function)};
}

std::vector<SourceLine> Catalog::Stack(Id id) const {
  std::vector<SourceLine> stack;
  for (const Frame* frame = FindFrame(id);
       frame != nullptr && stack.size() < framing::kMaxPythonDepth;
       frame = FindFrame(frame->caller)) {
    stack.push_back(LineOf(*frame));
  }
  return stack;
}

}  // namespace tfmemtrace
