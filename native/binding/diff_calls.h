#pragma once

#include <napi.h>

namespace taskdiff {

// The request and reply types are declared in src/backends/native/types.ts.
void exportDiffCalls(Napi::Env env, Napi::Object& exports);

}  // namespace taskdiff
