#include "binding/fields.h"

namespace taskdiff {
namespace {

Compositions readCompositions(const std::u16string& triples) {
  Compositions compositions;
  for (size_t i = 0; i + 2 < triples.size(); i += 3) compositions[{triples[i], triples[i + 1]}] = triples[i + 2];
  return compositions;
}

}  // namespace

std::string PropertyReader::getByteString(const char* name) const {
  const std::u16string characters = getUtf16String(name);
  return {characters.begin(), characters.end()};
}

uint64_t PropertyReader::getCount(const char* name) const {
  constexpr double kMaxSafeInteger = 0x1p53;
  const double value = object_.Get(name).As<Napi::Number>().DoubleValue();
  return value > 0 ? static_cast<uint64_t>(std::min(value, kMaxSafeInteger)) : 0;
}

ObjectId PropertyReader::getId(const char* name) const {
  const std::optional<ObjectId> parsed = ObjectId::fromHex(getString(name));
  if (!parsed) throw Napi::TypeError::New(object_.Env(), std::string(name) + " is not an object id");
  return *parsed;
}

std::vector<Napi::Value> PropertyReader::getArray(const char* name) const {
  const auto array = object_.Get(name).As<Napi::Array>();
  std::vector<Napi::Value> values(array.Length());
  for (uint32_t i = 0; i < values.size(); i++) values[i] = array.Get(i);
  return values;
}

std::vector<std::string> PropertyReader::getStrings(const char* name) const {
  std::vector<std::string> values;
  for (const Napi::Value& value : getArray(name)) values.push_back(value.As<Napi::String>());
  return values;
}

Settings readSettings(const PropertyReader& fields) {
  const auto readNameSet = [&](const char* name) {
    const std::vector<std::string> values = fields.getStrings(name);
    return NameSet(values.begin(), values.end());
  };
  return {
      .root = fields.getString("root"),
      .indexPath = fields.getString("indexPath"),
      .objectsPath = fields.getString("objectsPath"),
      .ignoreFiles = fields.getStrings("ignoreFiles"),
      .lowPriorityAttributeFiles = fields.getStrings("lowPriorityAttributeFiles"),
      .highPriorityAttributeFiles = fields.getStrings("highPriorityAttributeFiles"),
      .hermetic = fields.getBoolean("hermetic"),
      .excludedPath = fields.getString("excludedPath"),
      .statDataDirectory = fields.getString("statDataDirectory"),
      .ignoreText = fields.getByteString("ignoreText"),
      .fileMode = fields.getBoolean("fileMode"),
      .symlinks = fields.getBoolean("symlinks"),
      .protectNtfs = fields.getBoolean("protectNtfs"),
      .protectHfs = fields.getBoolean("protectHfs"),
      .ignoreCase = fields.getBoolean("ignoreCase"),
      .compositions = readCompositions(fields.getUtf16String("compositions")),
      .sparse = fields.getBoolean("sparse"),
      .convertByDefault = fields.getBoolean("convertByDefault"),
      .crlfByDefault = fields.getBoolean("crlfByDefault"),
      .filters = readNameSet("filters"),
      .indexVersion = fields.getCount("indexVersion"),
      .configuredDrivers = readNameSet("configuredDrivers"),
      .binaryDrivers = readNameSet("binaryDrivers"),
      .textDrivers = readNameSet("textDrivers"),
      .textconvDrivers = readNameSet("textconvDrivers"),
      .customHeaderDrivers = readNameSet("customHeaderDrivers"),
      .algorithm = fields.getString("algorithm"),
      .indentHeuristic = fields.getBoolean("indentHeuristic"),
      .quotePath = fields.getBoolean("quotePath"),
      .suppressBlankEmpty = fields.getBoolean("suppressBlankEmpty"),
      .context = fields.getCount("context"),
      .interHunkContext = fields.getCount("interHunkContext"),
      .abbreviation = fields.getCount("abbreviation"),
      .renameLimit = fields.getCount("renameLimit"),
      .bigFileThreshold = fields.getCount("bigFileThreshold"),
      .statNameWidth = fields.getCount("statNameWidth"),
      .statGraphWidth = fields.getCount("statGraphWidth"),
  };
}

NestedRepositories readNested(const PropertyReader& request) {
  NestedRepositories nested;
  for (const Napi::Value& value : request.getArray("nested")) {
    const PropertyReader fields(value);

    nested[fields.getString("path")] = {fields.getBoolean("isRepository"), fields.getOptionalId("head"),
                                        fields.getBoolean("dirty")};
  }
  return nested;
}

std::vector<PathVersion> readEntries(const PropertyReader& request, const char* name) {
  constexpr int kOctal = 8;
  std::vector<PathVersion> entries;
  for (const Napi::Value& value : request.getArray(name)) {
    const PropertyReader entry(value);
    const auto mode = static_cast<uint32_t>(std::strtoul(entry.getString("mode").c_str(), nullptr, kOctal));
    entries.push_back({entry.getByteString("path"), {mode, entry.getId("id")}});
  }
  return entries;
}

Napi::Array toArray(Napi::Env env, const std::vector<std::string>& texts) {
  Napi::Array array = Napi::Array::New(env, texts.size());
  for (uint32_t i = 0; i < texts.size(); i++) array[i] = texts[i];
  return array;
}

}  // namespace taskdiff
