/** Seconds since 1970, or null unless `text` is a complete and valid ISO 8601 time. */
export function parseTime(text: string | undefined): number | null {
  const [, local, zone] = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.\d+)?(Z|[+-]\d\d:\d\d)$/.exec(text ?? '') ?? [];
  const time = Date.parse(`${local}${zone}`);
  // Date.parse rolls February 30 over into March.
  return !Number.isNaN(time) && new Date(`${local}Z`).toISOString().startsWith(`${local}`) ? time / 1000 : null;
}
