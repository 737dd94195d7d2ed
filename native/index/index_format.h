// Constants of gitformat-index(5).
#pragma once

#include <cstddef>
#include <cstdint>

namespace taskdiff {

// The fixed fields of an entry, without its object id.
constexpr size_t kFixedEntrySize = 42;
constexpr size_t kEntryAlignment = 8;

constexpr uint16_t kAssumeUnchangedFlag = 0x8000;
constexpr uint16_t kExtendedFlag = 0x4000;
constexpr uint16_t kStageMask = 0x3000;
constexpr uint16_t kOurStage = 0x2000;
constexpr uint16_t kNameLengthMask = 0x0fff;

// In the extended flags.
constexpr uint16_t kSkipWorktreeFlag = 0x4000;
constexpr uint16_t kIntentToAddFlag = 0x2000;

}  // namespace taskdiff
