#pragma once

#include <napi.h>

namespace taskdiff {

// The request and reply types are declared in src/backends/native/types.ts.
void exportCheckoutCalls(Napi::Env env, Napi::Object& exports);

}  // namespace taskdiff
