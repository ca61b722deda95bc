// Notes which recorded blocks are variables, and which are fed to a graph. The op that allocated a
// tensor cannot say so: a variable takes over the block of whatever was assigned to it.
#pragma once

namespace tfmemtrace::tensorflow {

// For an AssignVariableOp that has just run with this OpKernelContext, and is still in t_work.
void NoteAssignment(const void* context);

}  // namespace tfmemtrace::tensorflow
