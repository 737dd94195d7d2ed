#include "binding/name_watch_calls.h"

#include "binding/fields.h"
#include "binding/job_dispatcher.h"
#include "watch/watcher.h"

namespace taskdiff {
namespace {

struct Subscription {
  std::shared_ptr<std::function<void()>> listener;
  ListenerList listeners;
  std::deque<NameWatch> watches;

  // Returns false if a change to one of `names` would produce no event.
  bool add(const std::string& path, const std::vector<std::string>& names) try {
    const DirectoryHandle directory = openDirectory(kCurrentDirectory, path.c_str(), Links::Follow);
    return !directory || std::ranges::all_of(names, [&](const std::string& name) {
      return watches.emplace_back(name, listeners).attach(directory);
    });
  } catch (const std::exception&) {
    return false;
  }
};

Napi::Value handleWatchNames(const Napi::CallbackInfo& info) {
  const PropertyReader request(info[0]);
  return JobDispatcher::fromEnv(info.Env()).startWaiting(info.Env(), [&](const JobDispatcher::CompleteJob& complete) {
    const auto completeWith = [complete](bool hasChanged) {
      complete([hasChanged](Napi::Object& out) { out["hasChanged"] = hasChanged; });
    };
    auto subscription = std::make_shared<Subscription>();
    subscription->listener = std::make_shared<std::function<void()>>([completeWith] { completeWith(true); });
    subscription->listeners.addListener(subscription->listener);
    // An ancestor that cannot be watched does not force polling, since the periodic full scan detects its move.
    for (const std::string& path : request.getStrings("ancestors")) subscription->add(path, {""});
    for (const Napi::Value& value : request.getArray("directories")) {
      const PropertyReader directory(value);
      if (!subscription->add(directory.getString("path"), directory.getStrings("names"))) completeWith(false);
    }
    return subscription;
  });
}

}  // namespace

void exportNameWatchCalls(Napi::Env env, Napi::Object& exports) {
  exports["watchNames"] = Napi::Function::New(env, handleWatchNames);
}

}  // namespace taskdiff
