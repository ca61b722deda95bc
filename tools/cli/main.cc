// The tfmemtrace command.
#include <exception>
#include <new>

#include "tools/cli/command.h"
#include "tools/cli/commands.h"
#include "tools/common/log.h"

int main(int argc, char** argv) {
  using namespace tfmemtrace::cli;
  try {
    return Dispatch(AllCommands(), argc, argv);
  } catch (const std::bad_alloc&) {
    tfmemtrace::LogError("there is not enough memory to go on");
    return kExitBadInput;
  } catch (const std::exception& error) {
    tfmemtrace::LogError(error.what());
    return kExitBadInput;
  }
}
