#include "tools/report/text_pools.h"

#include <fmt/format.h>

#include <algorithm>

#include "tools/analysis/pools.h"
#include "tools/analysis/post_mortem.h"
#include "tools/common/units.h"
#include "tools/report/text_layout.h"
#include "tools/report/wording.h"

namespace tfmemtrace::report {
namespace {

constexpr double kLeastShareShown = 0.005;

std::string InProcess(const Analysis& analysis, const Process& process) {
  return analysis.processes.size() > 1 ? ", in " + process.label : "";
}

std::string Request(const PostMortem& failure) {
  std::string text = FormatBytes(failure.facts.requested.value_or(0));
  if (!failure.op.empty()) text += fmt::format(" for op {}", failure.op);
  return text + " at " + Whereabouts(*failure.asker);
}

// A job may catch the error, as one that searches for a batch size does.
std::string When(const PostMortem& failure) {
  const Process& process = *failure.process;
  std::string text = FormatClock(failure.time);
  if (failure.count > 1) {
    text +=
        fmt::format(", the first of {} until {}", failure.count, FormatClock(failure.last_time));
  }
  const Ending ending = process.trace.ending;
  if (!process.trace.reaches_end || (ending != Ending::kExited && ending != Ending::kDied)) {
    return text;
  }
  const double after = process.trace.points.back().time - failure.last_time;
  return text + "; the process ended " +
         (after < 1 ? "just after" : FormatDuration(after) + " later");
}

std::string State(const OomFacts& facts) {
  std::string text = "in use " + FormatBytes(facts.in_use.value_or(0));
  for (const auto& [name, bytes] : {std::pair{"reserved", facts.reserved},
                                    {"limit", facts.limit},
                                    {"largest free block", facts.largest_free}}) {
    if (bytes) text += fmt::format(", {} {}", name, FormatBytes(*bytes));
  }
  return text;
}

std::string Shares(const DeviceShares& device) {
  std::vector<std::string> parts;
  for (const auto& [name, bytes] : {std::pair{"pools", device.pools},
                                    {"CUDA calls", device.direct},
                                    {"not seen", device.unseen},
                                    {"free", device.free}}) {
    if (bytes != 0) parts.push_back(fmt::format("{} {}", name, FormatBytes(bytes)));
  }
  return fmt::format("{}: {} = {}", device.name, FormatBytes(device.total),
                     fmt::join(parts, " + "));
}

std::string Holders(const PostMortem& failure, const Options& options, const Terminal& terminal) {
  std::string text;
  for (size_t i = 0; i < failure.holders.size() && options.Shows(i); ++i) {
    const Holder& holder = failure.holders[i];
    if (holder.bytes < kLeastShareShown * failure.holders.front().bytes) break;
    std::string cells = fmt::format("{:>9}  {}", FormatBytes(holder.bytes),
                                    DescribeOwner(*failure.process, *holder.owner));
    if (holder.owner->memory != failure.asker->memory) {
      cells += ", in " + failure.process->MemoryOf(*holder.owner).name;
    }
    text += TableRow(i == 0 ? "   held by" : "", cells + (holder.grown > 0 ? ", growing" : ""),
                     terminal);
  }
  return text;
}

std::string RenderError(const PostMortem& failure, const std::string& whose, const Options& options,
                        const Terminal& terminal) {
  constexpr std::string_view kTitle = "OUT OF MEMORY";
  const Terminal plain{.width = terminal.width};
  const std::string what = failure.facts.allocator + " could not allocate " + Request(failure);
  std::string text = "\n" + terminal.Paint(Style::kRed, kTitle) +
                     plain.Row("", kTitle.size() + 1, what + whose).substr(kTitle.size()) +
                     Section("   when", {When(failure)}, terminal);
  if (const MemoryKind kind = failure.process->MemoryOf(*failure.asker).kind;
      kind != MemoryKind::kDevice && kind != MemoryKind::kPinned) {
    text += Section("   pool", {State(failure.facts)}, terminal);
  }
  if (failure.device) text += Section("   device", {Shares(*failure.device)}, terminal);
  return text + Holders(failure, options, terminal) +
         Section("   why", {failure.advice.explanation}, terminal) +
         Section("   fix", failure.advice.fixes, terminal);
}

std::string DescribeRecovery(const PostMortem& failure) {
  return fmt::format("{} refused {}. The caller could do without, and may have run slower",
                     failure.facts.allocator,
                     failure.count == 1
                         ? Request(failure)
                         : fmt::format("{} requests, such as {}", failure.count, Request(failure)));
}

std::string Figures(const PoolUse& pool) {
  std::string text =
      fmt::format("in use {}, peak {}", FormatBytes(pool.in_use), FormatBytes(pool.peak));
  if (!pool.utilisation) return text;
  const bool is_device = pool.memory.kind == MemoryKind::kDevice;
  text += fmt::format(" = {:.0f}% of {} {}", 100 * *pool.utilisation,
                      FormatBytes(pool.reserved != 0 ? pool.reserved : pool.limit),
                      is_device ? "on the device" : "reserved");
  if (pool.reserved != 0 && pool.limit > pool.reserved)
    text += ", limit " + FormatBytes(pool.limit);
  return text;
}

}  // namespace

std::string RenderPostMortems(const Analysis& analysis, const Options& options,
                              const Terminal& terminal) {
  std::string text;
  std::vector<std::string> recoveries;
  size_t errors = 0;
  for (const PostMortem& failure : FindPostMortems(analysis)) {
    const std::string whose = InProcess(analysis, *failure.process);
    if (!failure.recoverable && options.Shows(errors++)) {
      text += RenderError(failure, whose, options, terminal);
    } else if (failure.recoverable && options.Shows(recoveries.size())) {
      recoveries.push_back(DescribeRecovery(failure) + whose + ".");
    }
  }
  if (errors != 0 && !options.Shows(errors - 1)) {
    text += fmt::format("\n{} earlier: --top 0 shows all.\n", errors - options.top);
  }
  return recoveries.empty() ? text : text + "\n" + Section("Not errors", recoveries, terminal);
}

std::string RenderPools(const Analysis& analysis, const Options& options,
                        const Terminal& terminal) {
  std::vector<std::string> rows;
  std::vector<PoolUse> pools = FindPoolUse(analysis);
  std::ranges::stable_sort(pools, std::greater(), &PoolUse::peak);
  const PoolUse* explained = nullptr;  // Once is enough for a machine full of GPUs.
  for (const PoolUse& pool : pools) {
    if (!options.Shows(rows.size())) break;
    rows.push_back(fmt::format("{}: {}{}", pool.memory.name, Figures(pool),
                               InProcess(analysis, *pool.process)));
    if (explained == nullptr && !pool.note.empty()) explained = &pool;
  }
  if (rows.size() < pools.size()) {
    rows.push_back(fmt::format("{} smaller: --top 0 shows all.", pools.size() - rows.size()));
  }
  if (explained != nullptr) rows.push_back(explained->note);
  return Section("Memories", rows, terminal);
}

}  // namespace tfmemtrace::report
