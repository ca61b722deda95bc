// The numbers are the fields' in proto/trace.proto. The tests read them back with classes that are
// generated from that file.
#include "preload/writer/encoder.h"

#include <algorithm>
#include <protozero/pbf_writer.hpp>
#include <utility>

namespace tfmemtrace {
namespace {

using protozero::pbf_tag_type;

enum ChunkField : pbf_tag_type {
  kProcess = 1,
  kTexts,
  kFrames,
  kModules,
  kOps,
  kStages,
  kMemories,
  kSites,
  kTicks,
  kNotes,
  kEnd,
};

// A nested message. Its methods skip default values, as proto3 does.
class Message {
 public:
  Message(std::string& chunk, ChunkField field) : root_(chunk), writer_(root_, field) {}
  Message(Message& parent, pbf_tag_type field) : writer_(parent.writer_, field) {}

  Message& Number(pbf_tag_type field, uint64_t value) {
    return value != 0 ? Always(field, value) : *this;
  }
  Message& KiB(pbf_tag_type field, uint64_t bytes) { return Number(field, bytes >> 10); }

  Message& Always(pbf_tag_type field, std::optional<uint64_t> value) {
    if (value) writer_.add_uint64(field, *value);
    return *this;
  }

  Message& Signed(pbf_tag_type field, int64_t value) {
    return Number(field, protozero::encode_zigzag64(value));
  }

  Message& Hash(pbf_tag_type field, Id id) {
    if (id != 0) writer_.add_fixed64(field, id);
    return *this;
  }

  Message& Bytes(pbf_tag_type field, std::string_view bytes) {
    if (!bytes.empty()) writer_.add_bytes(field, bytes.data(), bytes.size());
    return *this;
  }

  template <typename Items, typename Projection>
  Message& Packed(pbf_tag_type field, const Items& items, Projection project) {
    protozero::packed_field_uint64 list(writer_, field);
    for (const auto& item : items) list.add_element(project(item));
    return *this;
  }

 private:
  protozero::pbf_writer root_;
  protozero::pbf_writer writer_;
};

uint64_t KiBRoundedUp(uint64_t bytes) { return (bytes + 1023) >> 10; }

uint64_t WholeBlocks(const Level& level) {
  return (level.blocks + Level::kOneBlock / 2) / Level::kOneBlock;
}

void AddLevels(Message& parent, pbf_tag_type field, std::vector<SiteLevel>& levels) {
  std::ranges::sort(levels, {}, [](const SiteLevel& entry) { return entry.site->id; });
  uint32_t last = 0;
  Message(parent, field)
      .Packed(1, levels,
              [&](auto& entry) { return entry.site->id - std::exchange(last, entry.site->id); })
      .Packed(2, levels, [](auto& entry) { return entry.level.bytes; })
      .Packed(3, levels, [](auto& entry) { return WholeBlocks(entry.level); })
      .Packed(4, levels, [](auto& entry) { return entry.level.variance; })
      .Packed(5, levels, [](auto& entry) { return KiBRoundedUp(entry.allocated); });
}

void AddSystem(Message& tick, const SystemSample& system) {
  Message(tick, 4)
      .KiB(1, system.rss)
      .KiB(2, system.rss_files)
      .KiB(3, system.heap.in_use)
      .KiB(4, system.heap.free)
      .KiB(5, system.limit.limit)
      .KiB(6, system.limit.usage)
      .Number(7, system.limit.cgroup)
      .KiB(8, system.profiler)
      .Number(9, system.python_finalizing);
}

void AddTotals(Message& tick, const Totals& totals) {
  // A pool that was met late may give back what we never saw it take.
  const auto positive = [](int64_t bytes) { return std::max<int64_t>(bytes, 0); };
  Message(tick, 5)
      .Number(1, totals.memory)
      .Number(2, positive(totals.in_use))
      .Number(3, totals.peak_in_use)
      .Number(4, positive(totals.reserved))
      .Number(5, totals.limit);
}

void AddFailure(Message& tick, const FailedAllocation& failure, uint32_t site) {
  Message(tick, 7)
      .Number(1, site)
      .Number(2, failure.requested)
      .Number(3, failure.recoverable)
      .Always(4, failure.largest_free)
      .Always(5, failure.device_free)
      .Always(6, failure.device_total)
      .Number(7, failure.region_refused)
      .Number(8, failure.waited);
}

}  // namespace

void Encoder::Add(const ProcessFacts& process) {
  Message(bytes_, kProcess)
      .Bytes(1, process.run)
      .Bytes(2, process.host)
      .Number(3, process.pid)
      .Number(4, process.parent_pid)
      .Number(5, process.start_unix_ms)
      .Bytes(6, process.executable)
      .Bytes(7, process.directory)
      .Number(8, process.forked)
      .Number(9, process.exact)
      .Bytes(10, process.allocator);
}

void Encoder::AddText(Id id, std::string_view text) {
  Message(bytes_, kTexts).Hash(1, id).Bytes(2, text);
}

void Encoder::Add(const FrameEvent& frame) {
  Message(bytes_, kFrames)
      .Hash(1, frame.id)
      .Hash(2, frame.caller)
      .Hash(3, frame.file)
      .Hash(4, frame.function)
      .Number(5, frame.line);
}

void Encoder::Add(Module& module) {
  module.id = ++last_module_;
  Message(bytes_, kModules)
      .Number(1, module.id)
      .Bytes(2, module.path)
      .Bytes(3, module.build_id)
      .Number(4, module.file_size)
      .Number(5, module.modified_ns);
}

void Encoder::Add(const Record<OpEvent>& record) {
  const OpEvent& op = record.event;
  Message(bytes_, kOps).Hash(1, op.id).Hash(2, op.name).Hash(3, op.type);
}

void Encoder::Add(const Record<StageEvent>& record) {
  const StageEvent& stage = record.event;
  Message(bytes_, kStages)
      .Hash(1, stage.id)
      .Hash(2, stage.consumer)
      .Hash(3, stage.kind)
      .Hash(4, stage.built_at);
}

void Encoder::Add(MemoryId id, const MemoryDescription& memory) {
  const Id name = HashBytes(memory.name);
  AddText(name, memory.name);
  Message(bytes_, kMemories)
      .Number(1, id)
      .Hash(2, name)
      .Number(3, static_cast<uint32_t>(memory.kind))
      .Number(4, memory.device);
}

void Encoder::Add(Site& site, ModuleTable& modules) {
  struct Place {
    uint32_t module;
    uint64_t address;
  };
  std::vector<Place> places;
  places.reserve(site.stack.size());
  for (const uintptr_t return_address : site.stack) {
    const uintptr_t call = return_address - 1;
    Module* const module = modules.Find(call);
    if (module != nullptr && module->id == 0) Add(*module);
    places.push_back(module != nullptr ? Place{module->id, call - module->bias} : Place{0, call});
  }
  site.id = ++last_site_;
  const Origin& origin = site.origin;
  Message(bytes_, kSites)
      .Number(1, site.id)
      .Number(2, origin.memory)
      .Packed(3, places, [](const Place& place) { return place.module; })
      .Packed(4, places, [](const Place& place) { return place.address; })
      .Number(5, origin.truncated)
      .Hash(6, origin.python)
      .Hash(7, origin.thread_origin)
      .Hash(8, origin.launch)
      .Hash(9, origin.op)
      .Hash(10, origin.maker)
      .Hash(11, site.holder)
      .Hash(12, site.receiver);
}

void Encoder::Add(Tick& tick) {
  Message message(bytes_, kTicks);
  message.Always(1, tick.time);
  AddLevels(message, 2, tick.changes.levels);
  for (Peak& peak : tick.changes.peaks) {
    Message entry(message, 3);
    AddLevels(entry.Number(1, peak.memory).Number(2, peak.time), 3, peak.levels);
  }
  if (tick.system) AddSystem(message, *tick.system);
  for (const Totals& totals : tick.totals) AddTotals(message, totals);
  for (const auto& [key, change] : tick.counts) {
    if (change == 0) continue;
    const auto [counter, frame, stage] = key;
    Message(message, 6)
        .Number(1, static_cast<uint32_t>(counter))
        .Hash(2, frame)
        .Hash(3, stage)
        .Signed(4, change);
  }
  if (tick.failure) AddFailure(message, *tick.failure, tick.failure_site);
  message.Number(8, KiBRoundedUp(tick.changes.allocated))
      .Number(9, tick.sample_interval)
      .Number(10, tick.lost_allocations)
      .Number(11, tick.lost_bytes)
      .Number(12, tick.lost_other);
}

void Encoder::Add(const Record<NoteEvent>& record) {
  Message(bytes_, kNotes)
      .Number(1, record.event.kind)
      .Number(2, record.header.time)
      .Bytes(3, record.text().substr(0, record.event.name_size))
      .Bytes(4, record.text().substr(record.event.name_size));
}

// Always, because protozero leaves out a message that is empty.
void Encoder::Add(EndReason reason) {
  Message(bytes_, kEnd).Always(1, static_cast<uint32_t>(reason));
}

}  // namespace tfmemtrace
