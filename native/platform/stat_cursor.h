// Selects this platform's `StatCursor`, whose hot function is inline.
#pragma once

#include "platform/posix/stat_cursor.h"
