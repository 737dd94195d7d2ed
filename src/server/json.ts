// Parses requests and serializes responses, with exact ids and bounded use of the heap.

/** Node has these functions, but the configured TypeScript libraries do not declare them. */
export const { rawJSON, isRawJSON } = JSON as unknown as {
  rawJSON: (text: string) => object;
  isRawJSON: (value: unknown) => boolean;
};

const BYTES_PER_OBJECT = 64;
const BYTES_PER_ELEMENT = 24;

/** Estimates the size of the parsed `text`, which can be more than 20 times its length. */
export function estimateHeapBytes(text: string): number {
  let [byteCount, isInString] = [text.length, false];
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === '"') isInString = !isInString;
    else if (isInString) index += character === '\\' ? 1 : 0;
    else if (character === ',') byteCount += BYTES_PER_ELEMENT;
    else if (character === '{' || character === '[' || character === ':') byteCount += BYTES_PER_OBJECT;
  }
  return byteCount;
}

const mayBeRounded = (id: unknown): boolean => typeof id === 'number' && !Number.isSafeInteger(id);

/** A numeric id that is not a safe integer becomes a raw JSON object, which serializes to the client's digits. */
export function parseMessage(text: string): unknown {
  type Message = { id?: unknown; params?: { id?: unknown } } | null;
  const parsed = JSON.parse(text) as Message | Message[];
  const hasRoundedId = (message: Message): boolean => mayBeRounded(message?.id) || mayBeRounded(message?.params?.id);
  // A reviver is several times slower, so it runs only when needed.
  if (!(Array.isArray(parsed) ? parsed.some(hasRoundedId) : hasRoundedId(parsed))) return parsed;
  return JSON.parse(text, (key, value: unknown, context?: { source: string }) =>
    key === 'id' && mayBeRounded(value) && context ? rawJSON(context.source) : value,
  );
}

/** Returns buffers, which are outside the heap. A `result` that is a Buffer becomes `{ base64 }`. */
export function serializeResponse(response: { id: unknown; result?: unknown }): Buffer[] {
  const { id, result } = response;
  const parts = Buffer.isBuffer(result)
    ? [`{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":{"base64":"`, result.toString('base64'), '"}}']
    : [JSON.stringify(response)];
  return parts.map((part) => Buffer.from(part));
}
