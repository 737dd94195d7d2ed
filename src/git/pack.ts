// Creates packs of a few small objects. See gitformat-pack(5).
import { createHash } from 'node:crypto';
import { crc32, deflateSync } from 'node:zlib';
import { getHashAlgorithmOfId } from './object-id.js';

export interface GitObject {
  type: 'commit' | 'tree' | 'blob';
  content: Buffer;
}

const TYPE_NUMBERS = { commit: 1, tree: 2, blob: 3 };
const PACK_HEADER_SIZE = 12;
/** After the header and the fan-out table, whose last entry is the object count. */
const INDEX_IDS_OFFSET = 8 + 256 * 4;

export const hashObject = (hash: string, { type, content }: GitObject): Buffer =>
  createHash(hash).update(`${type} ${content.length}\0`).update(content).digest();

export const getEmptyObjectId = (type: 'blob' | 'tree', hash: string): Buffer =>
  hashObject(hash, { type, content: Buffer.of() });

export const isEmptyBlobId = (id: string): boolean =>
  id === getEmptyObjectId('blob', getHashAlgorithmOfId(id)).toString('hex');

/** Searches a pack index of version 2. */
export function isInPackIndex(index: Buffer, id: string): boolean {
  if (index.length < INDEX_IDS_OFFSET) return false;
  const key = Buffer.from(id, 'hex');
  for (let low = 0, high = index.readUInt32BE(INDEX_IDS_OFFSET - 4); low < high;) {
    const middle = (low + high) >>> 1;
    const start = INDEX_IDS_OFFSET + middle * key.length;
    const order = key.compare(index.subarray(start, start + key.length));
    if (order === 0) return true;
    if (order < 0) high = middle;
    else low = middle + 1;
  }
  return false;
}

function encodeUint32s(numbers: number[]): Buffer {
  const bytes = Buffer.alloc(4 * numbers.length);
  numbers.forEach((number, i) => bytes.writeUInt32BE(number, 4 * i));
  return bytes;
}

/** The type and the size, seven bits a byte, and then the compressed content. */
function encodeEntry({ type, content }: GitObject): Buffer {
  const header = [(TYPE_NUMBERS[type] << 4) | (content.length & 15)];
  for (let rest = content.length >>> 4; rest > 0; rest >>>= 7) header.push(rest & 0x7f);
  const continued = header.map((byte, i) => (i < header.length - 1 ? byte | 0x80 : byte));
  return Buffer.concat([Buffer.from(continued), deflateSync(content, { level: 1 })]);
}

/** The pack, its version 2 index, and the name that git would give them. */
export function makePack(hash: string, objects: GitObject[]): { pack: Buffer; index: Buffer; name: string } {
  const appendChecksum = (parts: Buffer[]): Buffer => {
    const body = Buffer.concat(parts);
    return Buffer.concat([body, createHash(hash).update(body).digest()]);
  };
  const byId = new Map(objects.map((object) => [hashObject(hash, object).toString('hex'), object]));
  const ids = [...byId.keys()].sort();
  const entries = ids.map((id) => encodeEntry(byId.get(id) as GitObject));
  const pack = appendChecksum([Buffer.from('PACK'), encodeUint32s([2, ids.length]), ...entries]);
  const checksum = pack.subarray(-createHash(hash).digest().length);

  let offset = PACK_HEADER_SIZE;
  const offsets = entries.map((entry) => (offset += entry.length) - entry.length);
  const firstBytes = ids.map((id) => parseInt(id.slice(0, 2), 16));
  const fanout = Array.from({ length: 256 }, (_, byte) => firstBytes.findLastIndex((first) => first <= byte) + 1);
  const index = appendChecksum([
    Buffer.from('\xfftOc', 'latin1'),
    encodeUint32s([2, ...fanout]),
    Buffer.from(ids.join(''), 'hex'),
    encodeUint32s([...entries.map((entry) => crc32(entry)), ...offsets]),
    checksum,
  ]);
  return { pack, index, name: `pack-${checksum.toString('hex')}` };
}
