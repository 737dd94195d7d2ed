// Provides a diff with the content and the attributes of its changes.
#pragma once

#include "diff/change.h"
#include "odb/content.h"
#include "scan/job_context.h"

namespace taskdiff {

constexpr std::string_view kDefaultDriver = "default";

// For one job. Thread-safe, as long as no two threads use the same `Side`.
class Source {
 public:
  Source(JobContext& context, const Index* index) : context(context), index(index) {}
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  JobContext& context;
  // Null for a diff between two commits, for which git does not read the index either.
  const Index* const index;

  virtual Attributes getAttributes(const std::string& path) = 0;
  // For a working file, sets the id of `side` to that of the content read, since the file may have changed after the
  // scan.
  virtual Content read(Side& side);
  // Whether git knows the id of `side` without reading its content.
  virtual bool gitKnowsId(const Side& /*side*/) { return true; }

  // Only a regular file has a diff driver of its own. Any side without one gets the driver `default`.
  Attributes getDiffAttributes(const Side& side);
};

// git's content-based test for binary files.
bool hasBinaryPrefix(const Content& content);
bool isBinary(const Content& content, Binary rule, const Settings& settings);

}  // namespace taskdiff
