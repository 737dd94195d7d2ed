# shellcheck shell=bash
# For the scripts that test another build of the addon. Each has its own copy of the checkout under build/.

# enter_variant_directory NAME creates or updates build/NAME and changes to it. Its object files are preserved.
enter_variant_directory() {
  local copy=build/$1
  mkdir -p "$copy/prebuilds"
  rm -rf "$copy"/{bench,dist,native,src,test,vendor}
  cp -a bench binding.gyp dist native package.json prebuilds scripts src test tsconfig.json vendor vitest.config.js "$copy"
  ln -sfn "$PWD/node_modules" "$copy/node_modules"
  cd "$copy" || exit
}
