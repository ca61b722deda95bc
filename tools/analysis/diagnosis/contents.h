// What a finding's bytes are, with no claim about why they stay.
#pragma once

#include <string>
#include <string_view>

#include "tools/analysis/diagnosis/evidence.h"

namespace tfmemtrace {

struct Contents {
  std::string title;
  std::string_view library;  // Whose blocks they are, if the title cannot say.
};

Contents ContentsOf(const Evidence& evidence);

// On the host, that is. Most blocks of a device pass through those libraries, whoever wants them.
bool IsCudasOwn(const Evidence& evidence);

}  // namespace tfmemtrace
