// pprof's profile. The field numbers are those of proto/profile.proto in github.com/google/pprof.
#include <fmt/core.h>
#include <zlib.h>

#include <cmath>
#include <map>
#include <protozero/pbf_writer.hpp>
#include <stdexcept>
#include <unordered_map>

#include "tools/common/text.h"
#include "tools/export/formats.h"
#include "tools/export/samples.h"

namespace tfmemtrace::exports {
namespace {

using protozero::pbf_writer;

namespace profile {
enum : uint8_t { kSampleType = 1, kSample, kMapping, kLocation, kFunction, kString };
enum : uint8_t { kTimeNanos = 9, kPeriodType = 11, kPeriod };
}  // namespace profile
namespace value_type {
enum : uint8_t { kType = 1, kUnit };
}
namespace sample {
enum : uint8_t { kLocations = 1, kValues, kLabel };
}
namespace label {
enum : uint8_t { kKey = 1, kText };
}
namespace mapping {
enum : uint8_t { kId = 1, kFile = 5, kHasFunctions = 7, kHasFiles, kHasLines, kHasInlineFrames };
}
namespace location {
enum : uint8_t { kId = 1, kMapping, kLine = 4 };
}
namespace line {
enum : uint8_t { kFunction = 1, kNumber };
}
namespace function {
enum : uint8_t { kId = 1, kName, kFile = 4 };
}

constexpr uint64_t kOnlyMapping = 1;

class ProfileBuilder {
 public:
  explicit ProfileBuilder(const Process& main) {
    StringId("");
    AddValueType(profile::kSampleType, "inuse_space");
    AddValueType(profile::kPeriodType, "space");
    profile_.add_uint64(profile::kPeriod, main.trace.points[main.last_busy].sample_interval);
    const double time = main.trace.process.start + main.clock[main.last_busy];
    profile_.add_int64(profile::kTimeNanos, std::llround(time * 1e9));
    // Says that all names are here, or pprof would look for the executable.
    pbf_writer message(profile_, profile::kMapping);
    message.add_uint64(mapping::kId, kOnlyMapping);
    message.add_uint64(mapping::kFile, StringId(main.trace.process.executable));
    for (const auto has : {mapping::kHasFunctions, mapping::kHasFiles, mapping::kHasLines,
                           mapping::kHasInlineFrames}) {
      message.add_bool(has, true);
    }
  }

  void Add(const Sample& from) {
    std::vector<uint64_t> locations;
    for (size_t depth = from.stack.size(); depth-- > 0;) {
      locations.push_back(LocationId(from.stack[depth]));
    }
    pbf_writer message(profile_, profile::kSample);
    message.add_packed_uint64(sample::kLocations, locations.begin(), locations.end());
    message.add_packed_int64(sample::kValues, &from.bytes, &from.bytes + 1);
    AddLabel(message, "process", from.process.label);
    AddLabel(message, "memory", from.process.MemoryOf(from.owner).name);
    AddLabel(message, "subsystem", SubsystemName(from.owner.subsystem));
  }

  std::string Finish() && {
    for (const std::string& text : strings_) profile_.add_string(profile::kString, text);
    return std::move(bytes_);
  }

 private:
  uint64_t StringId(std::string_view text) {
    const auto [entry, added] = string_ids_.try_emplace(std::string(text), strings_.size());
    if (added) strings_.push_back(Printable(text));
    return entry->second;
  }

  uint64_t FunctionId(const StackFrame& frame) {
    // pprof merges functions by name, and Python has a <module> and a __call__ in every file.
    const bool is_python = frame.kind != CodeKind::kNative && !frame.file.empty();
    const uint64_t name =
        StringId(is_python ? fmt::format("{} ({})", frame.name, BaseName(frame.file)) : frame.name);
    const uint64_t file = StringId(frame.file);
    const auto [entry, added] = functions_.try_emplace({name, file}, functions_.size() + 1);
    if (added) {
      pbf_writer message(profile_, profile::kFunction);
      message.add_uint64(function::kId, entry->second);
      message.add_uint64(function::kName, name);
      message.add_uint64(function::kFile, file);
    }
    return entry->second;
  }

  uint64_t LocationId(const StackFrame& frame) {
    const uint64_t called = FunctionId(frame);
    const auto [entry, added] = locations_.try_emplace({called, frame.line}, locations_.size() + 1);
    if (added) {
      pbf_writer message(profile_, profile::kLocation);
      message.add_uint64(location::kId, entry->second);
      message.add_uint64(location::kMapping, kOnlyMapping);
      pbf_writer where(message, location::kLine);
      where.add_uint64(line::kFunction, called);
      where.add_uint64(line::kNumber, frame.line);
    }
    return entry->second;
  }

  void AddValueType(protozero::pbf_tag_type field, std::string_view type) {
    pbf_writer message(profile_, field);
    message.add_uint64(value_type::kType, StringId(type));
    message.add_uint64(value_type::kUnit, StringId("bytes"));
  }

  void AddLabel(pbf_writer& parent, std::string_view key, std::string_view text) {
    pbf_writer message(parent, sample::kLabel);
    message.add_uint64(label::kKey, StringId(key));
    message.add_uint64(label::kText, StringId(text));
  }

  using Ids = std::map<std::pair<uint64_t, uint64_t>, uint64_t>;

  std::string bytes_;
  pbf_writer profile_{bytes_};
  std::vector<std::string> strings_;
  std::unordered_map<std::string, uint64_t> string_ids_;
  Ids functions_;  // By name and file.
  Ids locations_;  // By function and line.
};

std::string Gzip(std::string plain) {
  constexpr int kWithGzipHeader = MAX_WBITS + 16;
  z_stream stream{};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kWithGzipHeader, MAX_MEM_LEVEL,
               Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, plain.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(plain.data());
  stream.avail_in = plain.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  const bool done = deflate(&stream, Z_FINISH) == Z_STREAM_END && stream.total_in == plain.size();
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  if (!done) throw std::runtime_error("cannot compress the profile");
  return packed;
}

}  // namespace

std::string RenderPprof(const Analysis& analysis, View view) {
  ProfileBuilder builder(*analysis.processes.front());
  ForEachSample(analysis, view, [&](const Sample& sample) { builder.Add(sample); });
  return Gzip(std::move(builder).Finish());
}

}  // namespace tfmemtrace::exports
