#include "preload/writer/encoder.h"

#include <algorithm>
#include <protozero/pbf_writer.hpp>
#include <type_traits>
#include <utility>

namespace tfmemtrace {
namespace {

using schema::ChunkField;

// The number of a field, from one of the schema's enums.
struct Tag {
  template <typename Field>
  requires std::is_enum_v<Field> Tag(Field field) : number(static_cast<uint32_t>(field)) {}

  protozero::pbf_tag_type number;
};

// A nested message. Its methods skip default values, as proto3 does.
class Message {
 public:
  Message(std::string& chunk, ChunkField field) : root_(chunk), writer_(root_, Tag(field).number) {}
  Message(Message& parent, Tag field) : writer_(parent.writer_, field.number) {}

  Message& Number(Tag field, uint64_t value) { return value != 0 ? Always(field, value) : *this; }
  Message& KiB(Tag field, uint64_t bytes) { return Number(field, bytes >> 10); }

  Message& Always(Tag field, std::optional<uint64_t> value) {
    if (value) writer_.add_uint64(field.number, *value);
    return *this;
  }

  Message& Signed(Tag field, int64_t value) {
    return Number(field, protozero::encode_zigzag64(value));
  }

  Message& Hash(Tag field, Id id) {
    if (id != 0) writer_.add_fixed64(field.number, id);
    return *this;
  }

  Message& Bytes(Tag field, std::string_view bytes) {
    if (!bytes.empty()) writer_.add_bytes(field.number, bytes.data(), bytes.size());
    return *this;
  }

  template <typename Items, typename Projection>
  Message& Packed(Tag field, const Items& items, Projection project) {
    protozero::packed_field_uint64 list(writer_, field.number);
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

void AddLevels(Message& parent, Tag field, std::vector<SiteLevel>& levels) {
  using enum schema::LevelsField;
  std::ranges::sort(levels, {}, [](const SiteLevel& entry) { return entry.site->id; });
  uint32_t last = 0;
  Message message(parent, field);
  message
      .Packed(kSiteSteps, levels,
              [&](auto& entry) { return entry.site->id - std::exchange(last, entry.site->id); })
      .Packed(kBytes, levels, [](auto& entry) { return entry.level.bytes; })
      .Packed(kBlocks, levels, [](auto& entry) { return WholeBlocks(entry.level); })
      .Packed(kVariance, levels, [](auto& entry) { return entry.level.variance; })
      .Packed(kAllocatedKib, levels, [](auto& entry) { return KiBRoundedUp(entry.allocated); });
  for (const auto& [column, extent] :
       {std::pair(kBelowKib, &SiteLevel::below), std::pair(kAboveKib, &SiteLevel::above)}) {
    const auto kib = [extent = extent](const SiteLevel& entry) { return entry.*extent >> 10; };
    if (std::ranges::any_of(levels, kib)) message.Packed(column, levels, kib);
  }
}

void AddAges(Message& tick, const Ages& ages) {
  Message message(tick, schema::TickField::kAges);
  message.Always(schema::AgesField::kYoungestClass, ages.youngest_class);
  for (const AgeRow& row : ages.rows) {
    using enum schema::AgeRowField;
    Message(message, schema::AgesField::kRows)
        .Number(kSite, row.site)
        .Packed(kLiveKib, row.live, KiBRoundedUp)
        .Packed(kFreedKib, row.freed, KiBRoundedUp);
  }
}

void AddPeak(Message& tick, Peak& peak) {
  using enum schema::PeakField;
  Message message(tick, schema::TickField::kPeaks);
  message.Number(kMemory, peak.memory).Number(kTime, peak.time);
  AddLevels(message, kLevels, peak.levels);
}

void AddSystem(Message& tick, const SystemSample& system) {
  using enum schema::SystemField;
  Message(tick, schema::TickField::kSystem)
      .KiB(kRss, system.rss)
      .KiB(kRssFiles, system.rss_files)
      .KiB(kHeapInUse, system.heap.in_use)
      .KiB(kHeapFree, system.heap.free)
      .KiB(kLimit, system.limit.limit)
      .KiB(kUsage, system.limit.usage)
      .Number(kCgroupLimit, system.limit.cgroup)
      .KiB(kProfiler, system.profiler)
      .Number(kPythonFinalizing, system.python_finalizing)
      .KiB(kSwap, system.swap)
      .KiB(kPageTables, system.page_tables)
      .KiB(kChildren, system.children)
      .Number(kOomKills, system.oom_kills);
}

void AddTotals(Message& tick, const Totals& totals) {
  using enum schema::TotalsField;
  // A pool that was met late may give back what we never saw it take.
  const auto positive = [](int64_t bytes) { return std::max<int64_t>(bytes, 0); };
  Message(tick, schema::TickField::kTotals)
      .Number(kMemory, totals.memory)
      .Number(kInUse, positive(totals.in_use))
      .Number(kPeakInUse, totals.peak_in_use)
      .Number(kReserved, positive(totals.reserved))
      .Number(kLimit, totals.limit)
      .Number(kDeviceUsed, totals.device.used)
      .Number(kDeviceFree, totals.device.free)
      .Number(kDeviceOwn, totals.device.own)
      .Number(kDeviceUnrecorded, totals.device.unrecorded);
}

void AddCounts(Message& tick, const Counts& counts) {
  using enum schema::CountField;
  for (const auto& [key, change] : counts) {
    if (change == 0) continue;
    const auto [counter, frame, stage] = key;
    Message(tick, schema::TickField::kCounts)
        .Number(kKind, static_cast<uint32_t>(counter))
        .Hash(kFrame, frame)
        .Hash(kStage, stage)
        .Signed(kChange, change);
  }
}

void AddFailure(Message& tick, const FailedAllocation& failure, uint32_t site) {
  using enum schema::FailureField;
  Message(tick, schema::TickField::kFailure)
      .Number(kSite, site)
      .Number(kRequested, failure.requested)
      .Number(kRecoverable, failure.recoverable)
      .Always(kLargestFree, failure.largest_free)
      .Always(kDeviceFree, failure.device_free)
      .Always(kDeviceTotal, failure.device_total)
      .Number(kRegionRefused, failure.region_refused)
      .Number(kWaited, failure.waited)
      .Number(kGrantedAfter, failure.granted_after);
}

}  // namespace

void Encoder::Add(const ProcessFacts& process) {
  using enum schema::ProcessField;
  Message(bytes_, ChunkField::kProcess)
      .Bytes(kRun, process.run)
      .Bytes(kHost, process.host)
      .Number(kPid, process.pid)
      .Number(kParentPid, process.parent_pid)
      .Number(kStartUnixMs, process.start_unix_ms)
      .Bytes(kExecutable, process.executable)
      .Bytes(kDirectory, process.directory)
      .Number(kLate, process.late)
      .Number(kForked, process.forked)
      .Number(kExact, process.exact)
      .Bytes(kAllocator, process.allocator)
      .Bytes(kKillCounter, process.kill_counter);
}

void Encoder::AddText(Id id, std::string_view text) {
  using enum schema::TextField;
  Message(bytes_, ChunkField::kTexts).Hash(kId, id).Bytes(kValue, text);
}

void Encoder::Add(const FrameEvent& frame) {
  using enum schema::FrameField;
  Message(bytes_, ChunkField::kFrames)
      .Hash(kId, frame.id)
      .Hash(kCaller, frame.caller)
      .Hash(kFile, frame.file)
      .Hash(kFunction, frame.function)
      .Number(kLine, frame.line);
}

void Encoder::Add(Module& module) {
  using enum schema::ModuleField;
  module.id = ++last_module_;
  Message(bytes_, ChunkField::kModules)
      .Number(kId, module.id)
      .Bytes(kPath, module.path)
      .Bytes(kBuildId, module.build_id)
      .Number(kFileSize, module.file_size)
      .Number(kModifiedNs, module.modified_ns);
}

void Encoder::Add(const Record<OpEvent>& record) {
  using enum schema::OpField;
  const OpEvent& op = record.event;
  Message(bytes_, ChunkField::kOps).Hash(kId, op.id).Hash(kName, op.name).Hash(kType, op.type);
}

void Encoder::Add(const Record<StageEvent>& record) {
  using enum schema::StageField;
  const StageEvent& stage = record.event;
  Message(bytes_, ChunkField::kStages)
      .Hash(kId, stage.id)
      .Hash(kConsumer, stage.consumer)
      .Hash(kKind, stage.kind)
      .Hash(kBuiltAt, stage.built_at);
}

void Encoder::Add(const Record<NodeEvent>& record) {
  using enum schema::NodeField;
  const NodeEvent& node = record.event;
  const std::span words(reinterpret_cast<const int64_t*>(&record + 1), node.words);
  const std::string_view text = record.text().substr(words.size_bytes());
  Message message(bytes_, ChunkField::kNodes);
  message.Number(kGraph, node.graph)
      .Bytes(kName, text.substr(0, node.name_size))
      .Bytes(kType, text.substr(node.name_size))
      .Packed(kInputNodes, words.first(node.inputs), std::identity())
      .Packed(kInputOutputs, words.subspan(node.inputs, node.inputs), std::identity());
  for (auto rest = words.subspan(size_t{2} * node.inputs); !rest.empty();) {
    using enum schema::NodeTensorField;
    const auto dims = rest.subspan(2, std::max<int64_t>(rest[1], 0));
    Message(message, kOutputs)
        .Always(kDtype, rest[0])
        .Number(kUnknownRank, rest[1] < 0)
        .Packed(kDims, dims, protozero::encode_zigzag64);
    rest = rest.subspan(2 + dims.size());
  }
}

void Encoder::Add(const Record<GraphEvent>& record) {
  using enum schema::GraphField;
  Message(bytes_, ChunkField::kGraphs)
      .Number(kId, record.event.id)
      .Number(kTime, record.header.time)
      .Number(kSize, record.event.size)
      .Bytes(kFunction, record.text());
}

void Encoder::Add(MemoryId id, const MemoryDescription& memory) {
  using enum schema::MemoryField;
  const Id name = HashBytes(memory.name);
  AddText(name, memory.name);
  Message(bytes_, ChunkField::kMemories)
      .Number(kId, id)
      .Hash(kName, name)
      .Number(kKind, static_cast<uint32_t>(memory.kind))
      .Number(kDevice, memory.device);
}

void Encoder::Add(Site& site, ModuleTable& modules) {
  using enum schema::SiteField;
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
  Message(bytes_, ChunkField::kSites)
      .Number(kId, site.id)
      .Number(kMemory, origin.memory)
      .Packed(kModules, places, [](const Place& place) { return place.module; })
      .Packed(kAddresses, places, [](const Place& place) { return place.address; })
      .Number(kTruncated, origin.truncated)
      .Hash(kPython, origin.python)
      .Hash(kThreadOrigin, origin.thread_origin)
      .Hash(kLaunch, origin.launch)
      .Hash(kOp, origin.op)
      .Hash(kMaker, origin.maker)
      .Hash(kHolder, site.holder)
      .Hash(kReceiver, site.receiver)
      .Number(kUse, static_cast<uint64_t>(site.use.kind))
      .Hash(kUser, site.use.user)
      .Number(kTensorBytes, site.use.tensor_bytes);
}

void Encoder::Add(Tick& tick) {
  using enum schema::TickField;
  Message message(bytes_, ChunkField::kTicks);
  message.Always(kTime, tick.time);
  AddLevels(message, kLevels, tick.changes.levels);
  for (Peak& peak : tick.changes.peaks) AddPeak(message, peak);
  if (tick.ages) AddAges(message, *tick.ages);
  for (const auto& [site, bytes] : tick.untouched) {
    Message(message, kUntouched)
        .Number(schema::UntouchedField::kSite, site)
        .KiB(schema::UntouchedField::kKib, bytes);
  }
  if (tick.system) AddSystem(message, *tick.system);
  for (const Totals& totals : tick.totals) AddTotals(message, totals);
  AddCounts(message, tick.counts);
  if (tick.failure) AddFailure(message, *tick.failure, tick.failure_site);
  message.Number(kAllocatedKib, KiBRoundedUp(tick.changes.allocated))
      .Number(kCpuTime, tick.cpu_time)
      .Number(kSampleInterval, tick.sample_interval)
      .Number(kLostAllocations, tick.lost_allocations)
      .Number(kLostBytes, tick.lost_bytes)
      .Number(kLostOther, tick.lost_other);
}

void Encoder::AddPulse(uint64_t time, const SystemSample& system) {
  Message message(bytes_, ChunkField::kPulse);
  message.Always(schema::TickField::kTime, time);
  AddSystem(message, system);
}

void Encoder::Add(const Record<NoteEvent>& record) {
  using enum schema::NoteField;
  Message(bytes_, ChunkField::kNotes)
      .Number(kKind, static_cast<uint32_t>(record.event.kind))
      .Number(kTime, record.header.time)
      .Bytes(kName, record.text().substr(0, record.event.name_size))
      .Bytes(kValue, record.text().substr(record.event.name_size));
}

void Encoder::Add(const FinishedWalk& walk) {
  using enum schema::WalkField;
  Message message(bytes_, ChunkField::kWalks);
  message.Number(kTime, walk.time)
      .Number(kPauseUs, walk.outcome.pause_microseconds)
      .Number(kObjects, walk.outcome.objects)
      .Number(kThreads, walk.outcome.threads)
      .Number(kReach, static_cast<uint32_t>(walk.outcome.reach))
      .Packed(kSites, walk.blocks, [](const KeptBlock& block) { return block.site; })
      .Packed(kBytes, walk.blocks, [](const KeptBlock& block) { return block.bytes; })
      .Packed(kHolders, walk.blocks, [](const KeptBlock& block) { return block.holder; })
      .Packed(kHops, walk.blocks, [](const KeptBlock& block) { return block.hops; })
      .Packed(kOfUsers, walk.blocks, [](const KeptBlock& block) { return block.of_users; });
  for (const python::keepers::Reference& reference : walk.references) {
    using enum schema::ReferenceField;
    Message(message, kReferences)
        .Always(kFrom, reference.from)
        .Number(kKind, static_cast<uint32_t>(reference.kind))
        .Hash(kName, reference.name)
        .Hash(kType, reference.type)
        .Number(kLength, reference.length)
        .Number(kThread, reference.thread)
        .Number(kViews, reference.views);
  }
}

// Always, because protozero leaves out a message that is empty.
void Encoder::Add(EndReason reason) {
  using enum schema::EndField;
  Message(bytes_, ChunkField::kEnd).Always(kReason, static_cast<uint32_t>(reason));
}

}  // namespace tfmemtrace
