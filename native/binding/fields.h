// Converts plain data between JavaScript and C++. The types are declared in src/backends/native/types.ts.
#pragma once

#include <napi.h>

#include <initializer_list>
#include <string>
#include <vector>

#include "scan/scan_result.h"
#include "util/settings.h"

namespace taskdiff {

// Reads an object's properties. A property of the wrong type throws a JavaScript error.
class PropertyReader {
 public:
  explicit PropertyReader(const Napi::Value& object) : object_(object.As<Napi::Object>()) {}

  [[nodiscard]] bool has(const char* name) const { return !object_.Get(name).IsUndefined(); }
  [[nodiscard]] bool getBoolean(const char* name) const { return object_.Get(name).ToBoolean(); }
  [[nodiscard]] std::string getString(const char* name) const { return object_.Get(name).As<Napi::String>(); }
  [[nodiscard]] std::string getOptionalString(const char* name) const { return has(name) ? getString(name) : ""; }
  [[nodiscard]] std::u16string getUtf16String(const char* name) const { return object_.Get(name).As<Napi::String>(); }
  // Reads a string that encodes one byte in each character.
  [[nodiscard]] std::string getByteString(const char* name) const;
  [[nodiscard]] uint64_t getCount(const char* name) const;
  [[nodiscard]] ObjectId getId(const char* name) const;
  [[nodiscard]] std::optional<ObjectId> getOptionalId(const char* name) const {
    return has(name) ? std::optional(getId(name)) : std::nullopt;
  }
  [[nodiscard]] PropertyReader getObject(const char* name) const { return PropertyReader(object_.Get(name)); }
  [[nodiscard]] std::vector<Napi::Value> getArray(const char* name) const;
  [[nodiscard]] std::vector<std::string> getStrings(const char* name) const;

  // `names` must be in the order of the enum's values.
  template <typename Enum>
  Enum getEnum(const char* name, std::initializer_list<std::string_view> names) const {
    const auto* found = std::ranges::find(names, getString(name));
    if (found == names.end()) throw Napi::TypeError::New(object_.Env(), std::string("unknown ") + name);
    return static_cast<Enum>(found - names.begin());
  }

 private:
  Napi::Object object_;
};

Settings readSettings(const PropertyReader& fields);
NestedRepositories readNested(const PropertyReader& request);
std::vector<PathVersion> readEntries(const PropertyReader& request, const char* name);

Napi::Array toArray(Napi::Env env, const std::vector<std::string>& texts);

}  // namespace taskdiff
