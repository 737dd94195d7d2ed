// Serves JSON-RPC 2.0 to one client. No request starts while the client has unread responses, which bounds memory.
import { EventEmitter, once } from 'node:events';
import { addAbortSignal, type Readable, type Writable } from 'node:stream';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import {
  createJSONRPCErrorResponse,
  createJSONRPCNotification,
  JSONRPCErrorCode,
  JSONRPCErrorException,
  type JSONRPCID,
  type JSONRPCRequest,
  JSONRPCServer,
} from 'json-rpc-2.0';
import { limitFunction } from 'p-limit';
import { z } from 'zod';
import { getErrorMessage, toTaskdiffError } from '../util/errors.js';
import { TaskdiffError, type Watch, WorkspaceDiffError } from '../index.js';
import { estimateHeapBytes, isRawJSON, parseMessage, serializeResponse } from './json.js';
import { LineWriter, MAX_LINE_BYTES, readLines } from './lines.js';
import { type Method, METHODS, returnsFileContent } from './methods.js';
import type { RequestContext } from './targets.js';

const MIB = 1024 * 1024;
const MAX_RUNNING_REQUESTS = 64;
/** The size of a result is unknown until the call returns, so this count times `maxBytes` bounds their memory. */
const MAX_RUNNING_CONTENT_REQUESTS = 4;
/** Above either limit, no input is read until some requests complete. */
const MAX_PENDING = { requestCount: 10_000, heapBytes: 32 * MIB };
const MAX_LINE_HEAP_BYTES = 96 * MIB;
/** For the responses that all incomplete batches hold. */
const MAX_BATCH_BYTES = 128 * MIB;
/** An error message may quote a parameter of any length. */
const MAX_MESSAGE_LENGTH = 8192;
const CALL_FAILED = -32000;
/** As in the Language Server Protocol, which defines `$/cancelRequest`. */
const CANCELLED = -32800;
const { InvalidParams, InvalidRequest, ParseError } = JSONRPCErrorCode;

/** The state that the requests of one input line share. */
interface LineState {
  /** Run after the response is written, so that a watch's events follow the response that has its id. */
  afterResponse: (() => void)[];
  /** Defined only for a batch: the size of its completed responses. */
  batchBytes?: number;
}

const truncateMessage = (message: string): string =>
  message.length > MAX_MESSAGE_LENGTH ? `${message.slice(0, MAX_MESSAGE_LENGTH).toWellFormed()}…` : message;

function toRpcError(error: unknown): JSONRPCErrorException {
  if (error instanceof JSONRPCErrorException) return error;
  const { code, paths } = toTaskdiffError(error instanceof WorkspaceDiffError ? error.cause : error);
  return new JSONRPCErrorException(truncateMessage(getErrorMessage(error)), CALL_FAILED, { code, paths });
}

const serializeError = (code: number, message: string, id: JSONRPCID = null, data?: object): Buffer[] =>
  serializeResponse(createJSONRPCErrorResponse(id, code, message, data));

/** An empty array means no parameters, and a parameter that is null is absent. */
function parseParams({ params: schema }: Method, params: unknown): Record<string, unknown> {
  const values = (Array.isArray(params) && params.length === 0 ? undefined : params) ?? {};
  for (const name of Object.keys(schema.shape))
    if ((values as Record<string, unknown>)[name] === null) Reflect.deleteProperty(values, name);
  const { success, data, error } = schema.safeParse(values);
  if (success) return data;
  throw new JSONRPCErrorException(truncateMessage(z.prettifyError(error)), InvalidParams, { code: 'invalid_argument' });
}

const envelopeSchema = z.object({
  id: z.union([z.string(), z.number(), z.null(), z.custom<JSONRPCID>(isRawJSON)]).optional(),
  method: z.string().optional(),
});

/** A slot is held until the response is written, so that the next request sees the backpressure. */
function createRequestLimiter(concurrency: number): (respond: () => Promise<Buffer[]>) => Promise<Buffer[]> {
  const withSlot = limitFunction((run: () => Promise<void>) => run().then(() => yieldToEventLoop()), { concurrency });
  return (respond) => new Promise((resolve, reject) => void withSlot(() => respond().then(resolve, reject)));
}

class Connection {
  readonly #closed = new AbortController();
  readonly #writer: LineWriter;
  readonly #server = new JSONRPCServer<RequestContext>({ errorListener: () => {} });
  readonly #events = new EventEmitter().setMaxListeners(0);
  /** The id of each pending request, as JSON. */
  readonly #requests = new Map<AbortController, string | undefined>();
  readonly #withRequestSlot = createRequestLimiter(MAX_RUNNING_REQUESTS);
  readonly #withContentSlot = createRequestLimiter(MAX_RUNNING_CONTENT_REQUESTS);
  readonly #watches = new Map<number, Watch<unknown>>();
  readonly #pending = { lineCount: 0, heapBytes: 0, batchBytes: 0 };
  #lastWatchId = 0;

  constructor(
    output: Writable,
    private readonly defaults: RequestContext['defaults'],
  ) {
    this.#writer = new LineWriter(output, this.#closed.signal);
    this.#server.mapErrorToJSONRPCErrorResponse = (id, error) => ({
      jsonrpc: '2.0',
      id,
      error: toRpcError(error).toObject(),
    });
    for (const [name, method] of Object.entries(METHODS)) {
      this.#server.addMethod(name, async (params: unknown, request) => {
        const values = parseParams(method, params);
        request.signal.throwIfAborted();
        return (await method.run(values, request)) ?? null;
      });
    }
    this.#server.addMethod('$/cancelRequest', (params?: { id?: unknown }) => {
      const cancelledId = JSON.stringify(params?.id);
      for (const [request, id] of this.#requests) if (id !== undefined && id === cancelledId) cancelRequest(request);
    });
  }

  /** Each running call rolls back its partial changes. */
  readonly abort = (): void => {
    this.#closed.abort();
    for (const request of this.#requests.keys()) cancelRequest(request);
  };

  /** At the end of `input`, pending requests still get their responses. */
  async serveRequests(input: Readable): Promise<void> {
    const pending = this.#pending;
    const isOverLimit = (): boolean =>
      this.#requests.size >= MAX_PENDING.requestCount || pending.heapBytes > MAX_PENDING.heapBytes;
    try {
      for await (const line of readLines(addAbortSignal(this.#closed.signal, input))) {
        if (line?.trim() !== '') void this.#handleLine(line);
        await this.#writer.waitForDrain();
        while (isOverLimit()) await once(this.#events, 'responded');
      }
    } catch {
      // The input stream failed, or the connection was aborted.
      this.abort();
    }
    while (pending.lineCount > 0) await once(this.#events, 'responded');
    await Promise.all([...this.#watches.values()].map((watch) => watch.close()));
  }

  #sendNotification(method: string, params: object): void {
    this.#writer.writeLine([JSON.stringify(createJSONRPCNotification(method, params))]);
  }

  async #handleLine(line: string | null): Promise<void> {
    const pending = this.#pending;
    const heapBytes = estimateHeapBytes(line ?? '');
    pending.lineCount++;
    pending.heapBytes += heapBytes;
    const state: LineState = { afterResponse: [] };
    const response = await this.#dispatchLine(line, heapBytes, state);
    if (response.length > 0) this.#writer.writeLine(response);
    for (const callback of state.afterResponse) callback();
    pending.lineCount--;
    pending.heapBytes -= heapBytes;
    pending.batchBytes -= state.batchBytes ?? 0;
    this.#events.emit('responded');
  }

  async #dispatchLine(line: string | null, heapBytes: number, state: LineState): Promise<(Buffer | string)[]> {
    if (line === null) return serializeError(InvalidRequest, `the line is longer than ${MAX_LINE_BYTES} bytes`);
    if (heapBytes > MAX_LINE_HEAP_BYTES) return serializeError(InvalidRequest, 'the line has too many JSON values');
    let message: unknown;
    try {
      message = parseMessage(line);
    } catch (error) {
      return serializeError(ParseError, getErrorMessage(error));
    }
    if (!Array.isArray(message) || message.length === 0) return this.#dispatchRequest(message, state);
    if (message.length > MAX_RUNNING_REQUESTS)
      return serializeError(InvalidRequest, `a batch may have at most ${MAX_RUNNING_REQUESTS} requests`);
    state.batchBytes = 0;
    const responses = await Promise.all(message.map((request) => this.#dispatchRequest(request, state)));
    const chunks = responses.flatMap((response) => (response.length > 0 ? [',', ...response] : []));
    return chunks.length > 0 ? ['[', ...chunks.slice(1), ']'] : [];
  }

  /** Returns no chunks for a notification. */
  async #dispatchRequest(message: unknown, state: LineState): Promise<Buffer[]> {
    const { success, data } = envelopeSchema.safeParse(message);
    if (!success) return serializeError(InvalidRequest, 'a request must be an object with a method');
    const { id, method } = data;
    const controller = new AbortController();
    this.#requests.set(controller, JSON.stringify(id));
    const hasContent = returnsFileContent(method);
    const runRequest = async (): Promise<Buffer[]> => {
      try {
        const context = this.#createContext(id, controller.signal, state);
        const response = await this.#server.receive(message as JSONRPCRequest, context);
        const chunks = response ? serializeResponse(response) : [];
        if (hasContent) this.#reserveBatchBytes(state, chunks);
        return chunks;
      } catch (error) {
        return serializeError(CALL_FAILED, `cannot send the result: ${getErrorMessage(error)}`, id, {
          code: 'too_large',
        });
      } finally {
        this.#requests.delete(controller);
      }
    };
    if (method === '$/cancelRequest') return runRequest();
    const queueRequest = (): Promise<Buffer[]> =>
      this.#withRequestSlot(() => this.#writer.waitForDrain().then(runRequest));
    return hasContent ? this.#withContentSlot(queueRequest) : queueRequest();
  }

  #reserveBatchBytes(state: LineState, chunks: Buffer[]): void {
    if (state.batchBytes === undefined) return;
    const byteCount = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
    if (this.#pending.batchBytes + byteCount > MAX_BATCH_BYTES)
      throw new RangeError(`batched results exceed ${MAX_BATCH_BYTES} bytes; send this request on its own line`);
    this.#pending.batchBytes += byteCount;
    state.batchBytes += byteCount;
  }

  #createContext(id: unknown, signal: AbortSignal, state: LineState): RequestContext {
    return {
      signal,
      defaults: this.defaults,
      onProgress: (progress) => {
        if (!this.#writer.needsDrain) this.#sendNotification('$/progress', { id, ...progress });
      },
      onWarning: (warning) => this.#sendNotification('$/warning', { id, ...warning }),
      closeWatch: (watchId) => this.#closeWatch(watchId),
      registerWatch: (watch) => {
        const watchId = ++this.#lastWatchId;
        this.#watches.set(watchId, watch);
        state.afterResponse.push(() => void this.#forwardEvents(watchId, watch));
        return { id: watchId };
      },
    };
  }

  /** A watch yields only its latest state, so events that a slow client misses use no memory. */
  async #forwardEvents(id: number, watch: Watch<unknown>): Promise<void> {
    try {
      for await (const event of watch) {
        if (this.#watches.has(id)) this.#sendNotification('watch.event', { id, event });
        await this.#writer.waitForDrain();
      }
    } catch (error) {
      this.#sendNotification('watch.failed', { id, error: toRpcError(error).toObject() });
    }
    this.#watches.delete(id);
  }

  async #closeWatch(id: number): Promise<void> {
    const watch = this.#watches.get(id);
    if (!watch) throw new TaskdiffError('not_found', `watch.close: no open watch has the id ${id}`);
    this.#watches.delete(id);
    await watch.close();
  }
}

function cancelRequest(request: AbortController): void {
  request.abort(new JSONRPCErrorException('the request was cancelled', CANCELLED));
}

/** Settles when all calls have finished, after `input` ends, `output` fails or `signal` aborts. */
export async function serve(
  input: Readable,
  output: Writable,
  signal: AbortSignal,
  defaults: RequestContext['defaults'],
): Promise<void> {
  const connection = new Connection(output, defaults);
  output.on('error', connection.abort);
  signal.addEventListener('abort', connection.abort);
  await connection.serveRequests(input);
}
