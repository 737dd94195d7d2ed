// The calls behind src/backends/native/merger.ts.
#pragma once

#include <napi.h>

namespace taskdiff {

void exportMergeCalls(Napi::Env env, Napi::Object& exports);

}  // namespace taskdiff
