// What the sites of one piece of code have in common. It may get a new site in each step, for an op
// of a new name or a tensor of a new size.
#pragma once

#include <string_view>
#include <tuple>
#include <vector>

#include "tools/trace/trace.h"

namespace tfmemtrace {

using SiteCode =
    std::tuple<uint32_t, Id, Id, Id, Id, Id, std::string_view, const std::vector<NativeFrame>&>;

inline SiteCode CodeOf(const Catalog& catalog, const Site& site) {
  return {site.memory, site.python, site.thread_origin,      site.launch,
          site.maker,  site.holder, catalog.OpType(site.op), site.native};
}

}  // namespace tfmemtrace
