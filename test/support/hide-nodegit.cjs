// Preloaded by each Node process outside the nodegit tier. The package then fails to resolve, as in a default install.
const Module = process.getBuiltinModule('node:module');

const resolveFilename = Module._resolveFilename;
Module._resolveFilename = function (request, ...rest) {
  if (request !== 'nodegit') return resolveFilename.call(this, request, ...rest);
  throw Object.assign(new Error("Cannot find module 'nodegit'"), { code: 'MODULE_NOT_FOUND' });
};
