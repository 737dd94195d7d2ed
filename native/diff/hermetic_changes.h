// Removes the changes that a hermetic diff does not report.
#pragma once

#include "diff/disk_source.h"

namespace taskdiff {

// Gives each regular file its committed executable bit. For a baseline that recorded none.
void hideModeChanges(std::vector<Change>& changes);

// A changed `.gitattributes` can make git convert an unmodified file differently. This treats a file as unchanged if
// the baseline's attributes still convert it to the baseline's blob.
void dropUntouched(FileReader& files, std::vector<Change>& changes);

}  // namespace taskdiff
