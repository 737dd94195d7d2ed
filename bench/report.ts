import type { Row } from './measure.js';

export interface Result extends Row {
  tree: string;
}

export const computeSpeedup = (row: Row): number | undefined =>
  row.git === undefined ? undefined : row.git / row.ours;

/** `share` is the fraction of the goal ratio that counts as met. */
export function meetsGoal(row: Row, share = 1): boolean {
  if (row.goal === undefined) return true;
  return row.unit ? row.ours <= row.goal / share : (computeSpeedup(row) ?? 0) >= row.goal * share;
}

const formatNumber = (value: number): string =>
  value >= 100 || Number.isInteger(value)
    ? Math.round(value).toLocaleString('en')
    : value.toPrecision(value < 1 ? 2 : 3);

const formatGoal = ({ goal, unit }: Row): string =>
  goal === undefined ? '' : unit ? `≤ ${goal}` : `${Number(goal.toFixed(2))}x`;

export const formatSpeedup = (row: Row): string => `${formatNumber(computeSpeedup(row) ?? NaN)}x`;

const formatCell = (row: Row): string =>
  row.git === undefined
    ? `${formatNumber(row.ours)} ${row.unit ?? 'ms'}`
    : `${formatNumber(row.ours)} / ${formatNumber(row.git)}, ${formatSpeedup(row)}`;

export const formatProgressLine = (row: Result): string =>
  `${row.tree}: ${row.call}: ${formatCell(row)}${meetsGoal(row) ? '' : `, short of ${formatGoal(row)}`}`;

const removeDuplicates = (texts: string[]): string[] => [...new Set(texts)];

/** Formats a Markdown table with a column for each tree, and an extra row for each entry of `others`. */
export function formatTable(results: Result[]): string {
  const trees = removeDuplicates(results.map(({ tree }) => tree));
  const lines = removeDuplicates(results.map(({ call }) => call)).flatMap((call) => {
    const rows = trees.map((tree) => results.find((row) => row.tree === tree && row.call === call));
    const cells = rows.map((row) => (!row ? '' : meetsGoal(row) ? formatCell(row) : `**${formatCell(row)}**`));
    const goals = removeDuplicates(rows.flatMap((row) => (row?.goal === undefined ? [] : formatGoal(row))));
    const peers = removeDuplicates(rows.flatMap((row) => Object.keys(row?.others ?? {})));
    return [
      [call, ...cells, goals.join('; ')],
      ...peers.map((peer) => [
        `↳ ${peer}`,
        ...rows.map((row) => (row?.others?.[peer] ? `${formatNumber(row.others[peer])} ms` : '')),
        '',
      ]),
    ];
  });
  const head = [
    ['call', ...trees, 'goal'],
    ['---', ...trees.map(() => '--:'), '--:'],
  ];
  return [...head, ...lines].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}
