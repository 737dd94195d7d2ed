#!/usr/bin/env node
// Starts the command's bundle. Most of a command's time would go into compiling that, so V8's bytecode
// is stored in the user's cache directory. Node's own compile cache holds one set of functions for all commands,
// with which `taskdiff diff` takes a third longer.
import { mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Script } from 'node:vm';

type Loader = (name: string) => unknown;

const BUNDLE = join(__dirname, 'commands.cjs');
/** Most commands need none of these, and each takes up to 3 ms to load. */
const LOADED_ON_USE =
  /^node:(child_process|crypto|fs\/promises|os|stream|timers\/promises|util|util\/types|worker_threads|zlib)$/;

/** The bytecode has only the functions that have run, so each command has its own cache file. */
function getCachePath(): string | undefined {
  const { XDG_CACHE_HOME, HOME } = process.env;
  const directory = XDG_CACHE_HOME || (HOME && join(HOME, '.cache'));
  const command = /^[a-z_][a-z_-]*$/.exec(process.argv[2] ?? '')?.[0] ?? 'other';
  return directory ? join(directory, 'taskdiff/bytecode', command) : undefined;
}

/** V8 validates cached bytecode only by the length of the source, so the cache file starts with this. */
function getBundleFingerprint(): Buffer {
  const { ino, size, ctimeMs } = statSync(BUNDLE);
  return Buffer.from(`${process.arch} ${process.version} ${ino} ${size} ${ctimeMs}`.padEnd(128));
}

function readCache(file: string, fingerprint: Buffer): Buffer | undefined {
  try {
    // Under sudo, the directory may be another user's.
    if (statSync(file).uid !== process.geteuid?.()) return undefined;
    const cache = readFileSync(file);
    return cache.subarray(0, fingerprint.length).equals(fingerprint) ? cache.subarray(fingerprint.length) : undefined;
  } catch {
    return undefined;
  }
}

function writeCache(file: string, fingerprint: Buffer, script: Script): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(`${file}.${process.pid}`, Buffer.concat([fingerprint, script.createCachedData()]), { flush: true });
    renameSync(`${file}.${process.pid}`, file);
  } catch {
    // The command then compiles each time.
  }
}

/** The bundle requires the same few modules about 200 times. */
const loadedModules: Record<string, unknown> = { 'node:process': process };
const requireOnce: Loader = (name) => (loadedModules[name] ??= module.require(name));
const requireLazily: Loader = (name) =>
  LOADED_ON_USE.test(name)
    ? new Proxy({}, { get: (_, key) => (requireOnce(name) as Record<PropertyKey, unknown>)[key] })
    : requireOnce(name);

const [file, fingerprint] = [getCachePath(), getBundleFingerprint()];
const cachedData = file === undefined ? undefined : readCache(file, fingerprint);
const script = new Script(readFileSync(BUNDLE, 'utf8'), { filename: BUNDLE, cachedData });
if (file !== undefined && script.cachedDataRejected !== false)
  process.once('exit', (status) => status === 0 && writeCache(file, fingerprint, script));
const runBundle = script.runInThisContext() as (require: Loader, importPackage: Loader, filename: string) => void;
runBundle(requireLazily, (name) => import(name), BUNDLE);
