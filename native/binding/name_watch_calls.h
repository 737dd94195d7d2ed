#pragma once

#include <napi.h>

namespace taskdiff {

// Exports the job that waits for a change to specific names in directories. See src/backends/native/watched-files.ts.
void exportNameWatchCalls(Napi::Env env, Napi::Object& exports);

}  // namespace taskdiff
