// The messages that stand alone: PoolAllocator's counts, large allocations and kills.
#pragma once

#include "tools/logs/events.h"
#include "tools/logs/message.h"

namespace tfmemtrace::logs {

// Takes kPoolReport and kPoolRaise.
void ReadChurn(Message message, PoolChurn& churn);

// Takes any kind from kLargeAllocation on.
void ReadNotice(Message message, Events& events);

}  // namespace tfmemtrace::logs
