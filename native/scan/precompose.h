#pragma once

#include <string>
#include <string_view>

#include "util/settings.h"

namespace taskdiff {

// Returns `name` as git on macOS reads it under core.precomposeUnicode: each character is composed with the combining
// marks that directly follow it. A name that is not valid UTF-8 is returned unchanged.
std::string precomposeName(std::string_view name, const Compositions& compositions);

}  // namespace taskdiff
