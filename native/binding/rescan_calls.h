#pragma once

#include <napi.h>

namespace taskdiff {

// Exports the job that fully rescans several watched worktrees. See src/backends/native/rescan-scheduler.ts.
void exportRescanCalls(Napi::Env env, Napi::Object& exports);

}  // namespace taskdiff
