// Renders the README's chart of speedups over git, on a logarithmic scale.
import { computeSpeedup, formatSpeedup, type Result } from './report.js';

const CALLS = [
  'worktreeShortstat under a watch',
  'worktreeDiff',
  'conflicts',
  'checkpoint, 5 files edited',
  'create, with no spare',
  'create, from a spare 20 commits old',
  'land',
  'taskdiff diff',
];
const COLOURS = ['#8ec1e8', '#3d8bc9', '#14466e'];
const TICKS = [0.3, 1, 3, 10, 30, 100, 300, 1000];
const [WIDTH, LEFT, TOP, BAR, GAP, PER_DECADE] = [780, 230, 64, 13, 12, 140];

const computeX = (ratio: number): number => Math.round(LEFT + PER_DECADE * Math.log10(Math.max(ratio, 0.2) / 0.2));

const renderLabel = (x: number, y: number, text: string, anchor = 'start', size = 12): string =>
  `<text x="${x}" y="${y}" text-anchor="${anchor}" font-size="${size}">${text}</text>`;

const renderBar = (x: number, y: number, width: number, colour = '#000'): string =>
  `<rect x="${x}" y="${y}" width="${width}" height="${BAR - 2}" fill="${colour}"/>`;

export function drawChart(results: Result[]): string {
  const trees = [...new Set(results.map(({ tree }) => tree))];
  const groupHeight = trees.length * BAR + GAP;
  const bottom = TOP + CALLS.length * groupHeight;
  const grid = TICKS.flatMap((tick) => [
    `<path d="M${computeX(tick)} ${TOP - 6}V${bottom - 6}" stroke="${tick === 1 ? '#444' : '#e4e4e4'}"/>`,
    renderLabel(computeX(tick), bottom + 10, tick === 1 ? 'git' : `${tick}x`, 'middle'),
  ]);
  const legend = trees.flatMap((tree, i) => [
    renderBar(LEFT + 130 * i, 35, BAR, COLOURS[i]),
    renderLabel(LEFT + 130 * i + 19, 45, tree),
  ]);
  const bars = CALLS.flatMap((call, group) => [
    renderLabel(LEFT - 10, TOP + group * groupHeight + (trees.length * BAR) / 2 + 3, call, 'end'),
    ...results
      .filter((row) => row.call === call)
      .flatMap((row) => {
        const [position, end, start] = [trees.indexOf(row.tree), computeX(computeSpeedup(row) ?? 1), computeX(1)];
        const y = TOP + group * groupHeight + position * BAR;
        return [
          renderBar(Math.min(start, end), y, Math.abs(end - start), COLOURS[position]),
          renderLabel(Math.max(start, end) + 5, y + 10, formatSpeedup(row), 'start', 11),
        ];
      }),
  ]);
  const parts = [renderLabel(LEFT, 22, 'Times faster than the git commands', 'start', 15), ...legend, ...grid, ...bars];
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${bottom + 22}" font-family="sans-serif" fill="#222">
<rect width="100%" height="100%" fill="#fff"/>\n${parts.join('\n')}\n</svg>\n`;
}
