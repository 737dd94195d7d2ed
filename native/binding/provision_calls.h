// The calls that provision a task's worktree: file copies, submodules and pooled worktrees.
#pragma once

#include <napi.h>

namespace taskdiff {

void exportProvisionCalls(Napi::Env env, Napi::Object& exports);

}  // namespace taskdiff
