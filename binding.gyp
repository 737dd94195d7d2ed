# scripts/prebuild.js reads this file too, and knows only the keys that are used here.
{
  "variables": {
    # With GYP_DEFINES=portable=1, the addon makes no call that only Linux has.
    "portable%": 0,
  },
  "target_defaults": {
    "cflags": ["-O2", "-fvisibility=hidden", "-ffunction-sections", "-fdata-sections"],
    "cflags!": ["-O3"],
    "cflags_cc": ["-std=gnu++20", "-Wno-missing-field-initializers"],
    "cflags_cc!": ["-fno-exceptions", "-fno-rtti", "-std=gnu++17"],
    "defines": ["_GNU_SOURCE"],
    "include_dirs": [
      "native/libgit2",
      "vendor/libgit2/include",
      "vendor/libgit2/src/libgit2",
      "vendor/libgit2/src/util",
      "vendor/libgit2/deps/xdiff",
      # Node's headers have a zlib.h of their own. They come after these directories, but before a target's.
      "vendor/libgit2/deps/zlib",
    ],
    # On a Mac, node-gyp reads these in place of the flags above.
    "xcode_settings": {
      "GCC_ENABLE_CPP_EXCEPTIONS": "YES",
      "GCC_ENABLE_CPP_RTTI": "YES",
      "GCC_SYMBOLS_PRIVATE_EXTERN": "YES",
      "CLANG_CXX_LANGUAGE_STANDARD": "gnu++20",
      "MACOSX_DEPLOYMENT_TARGET": "13.0",
      "DEAD_CODE_STRIPPING": "YES",
    },
  },
  "targets": [
    {
      "target_name": "git2",
      "type": "static_library",
      "cflags": ["-w"],
      "defines": [
        "SHA1DC_NO_STANDARD_INCLUDES=1",
        "SHA1DC_CUSTOM_INCLUDE_SHA1_C=\"git2_util.h\"",
        "SHA1DC_CUSTOM_INCLUDE_UBC_CHECK_C=\"git2_util.h\"",
      ],
      "sources": ["<!@(node scripts/sources.js libgit2)", "native/libgit2/no_transports.c"],
    },
    {
      "target_name": "xdiff",
      "type": "static_library",
      "cflags": ["-w", "-include", "xdiff_git_compat.h"],
      "xcode_settings": { "OTHER_CFLAGS": ["-include", "xdiff_git_compat.h"] },
      "sources": ["<!@(node scripts/sources.js xdiff)", "native/libgit2/xdiff_git_compat.c"],
    },
    {
      "target_name": "zlib",
      "type": "static_library",
      "cflags": ["-w"],
      "defines": ["NO_GZIP"],
      "sources": ["<!@(node scripts/sources.js zlib)", "native/libgit2/zlib_compress.c"],
    },
    {
      # A separate target, so that the portable build recompiles only this one.
      "target_name": "platform",
      "type": "static_library",
      "sources": ["<!@(node scripts/sources.js platform)"],
      "include_dirs": ["native"],
      "conditions": [["portable==1", { "defines": ["TASKDIFF_PORTABLE"] }]],
    },
    {
      "target_name": "taskdiff",
      "dependencies": ["platform", "git2", "xdiff", "zlib"],
      "sources": ["<!@(node scripts/sources.js addon)"],
      "include_dirs": ["native", "<!(node -p \"require('node-addon-api').include_dir\")"],
      "defines": [
        "NAPI_VERSION=8",
        "NAPI_CPP_EXCEPTIONS",
        "NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS",
        # Electron refuses a buffer whose memory is not its own.
        "NODE_API_NO_EXTERNAL_BUFFERS_ALLOWED",
      ],
      # now: a missing symbol fails the load, not a later call.
      # nodelete: our threads may outlive the worker that loaded the addon.
      # Bsymbolic: Node exports its own copies of standard templates, which would replace ours.
      "ldflags": ["-Wl,-Bsymbolic-functions,--gc-sections,--exclude-libs,ALL,-z,now,-z,nodelete"],
    },
  ],
}
