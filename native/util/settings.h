#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "util/hash_algorithm.h"

namespace taskdiff {

using NameSet = std::set<std::string, std::less<>>;
// Maps a character and a following combining mark to their precomposed character.
using Compositions = std::map<std::pair<uint32_t, uint32_t>, uint32_t>;

// Everything that git would take from config, decided in TypeScript. See src/backends/native/settings.ts.
struct Settings {
  std::string root;
  std::string indexPath;
  std::string objectsPath;
  HashAlgorithm hashAlgorithm = HashAlgorithm::Sha1;

  // The rule files outside the working tree, in order of increasing precedence.
  std::vector<std::string> ignoreFiles;
  std::vector<std::string> lowPriorityAttributeFiles;
  std::vector<std::string> highPriorityAttributeFiles;

  bool hermetic = false;
  std::string excludedPath;
  std::string statDataDirectory;
  // Ignore rules that are given as text. They take precedence over those of `ignoreFiles`.
  std::string ignoreText;

  bool fileMode = true;
  bool symlinks = true;
  bool protectNtfs = true;
  bool protectHfs = false;
  bool ignoreCase = false;
  // Empty unless listed names are precomposed.
  Compositions compositions;
  bool sparse = false;
  bool convertByDefault = false;
  bool crlfByDefault = false;
  NameSet filters;
  uint64_t indexVersion = 2;

  NameSet configuredDrivers;
  NameSet binaryDrivers;
  NameSet textDrivers;
  NameSet textconvDrivers;
  NameSet customHeaderDrivers;
  std::string algorithm;
  bool indentHeuristic = true;
  bool quotePath = true;
  bool suppressBlankEmpty = false;
  uint64_t context = 3;
  uint64_t interHunkContext = 0;
  uint64_t abbreviation = 0;
  uint64_t renameLimit = 0;
  uint64_t bigFileThreshold = 0;
  uint64_t statNameWidth = 0;
  uint64_t statGraphWidth = 0;
};

}  // namespace taskdiff
