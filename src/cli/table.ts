import { escapeControls } from '../util/escape.js';
import { getTerminal } from './output.js';
import { applyStyle, type Style } from './terminal.js';

export interface Column<Row> {
  title: string;
  text(row: Row): string;
  alignRight?: boolean;
  style?: Style;
  /** In a narrow terminal, the column's cells may be truncated. */
  shrinks?: boolean;
  /** In a narrow terminal, the column is dropped before any is truncated. Lower numbers are dropped first. */
  dropOrder?: number;
}

type MeasureWidth = (text: string) => number;
type MeasuredColumn<Row> = Column<Row> & { cells: string[]; width: number };

const GAP = '  ';
const MIN_COLUMN_WIDTH = 8;

/** `string-width` is slow to load, and ASCII does not need it. */
async function loadWidthFunction(texts: string[]): Promise<MeasureWidth> {
  return texts.some((text) => /[^ -~]/.test(text)) ? (await import('string-width')).default : (text) => text.length;
}

function fitColumns<Row>(allColumns: MeasuredColumn<Row>[], maxWidth: number): MeasuredColumn<Row>[] {
  let columns = allColumns;
  const getExcessWidth = (): number =>
    columns.reduce((sum, { width }) => sum + width + GAP.length, -GAP.length) - maxWidth;
  for (const column of allColumns
    .filter(({ dropOrder }) => dropOrder)
    .sort((a, b) => (a.dropOrder ?? 0) - (b.dropOrder ?? 0)))
    if (getExcessWidth() > 0) columns = columns.filter((other) => other !== column);
  while (getExcessWidth() > 0) {
    const [widest] = columns.filter(({ shrinks }) => shrinks).sort((a, b) => b.width - a.width);
    if (!widest || widest.width <= MIN_COLUMN_WIDTH) break;
    widest.width--;
  }
  return columns;
}

/** Removes the middle, since names and paths often differ only at their ends. */
function truncateMiddle(text: string, width: number, measureWidth: MeasureWidth): string {
  if (measureWidth(text) <= width) return text;
  const graphemes = Array.from(new Intl.Segmenter().segment(text), ({ segment }) => segment);
  for (let keptCount = Math.min(width, graphemes.length) - 1; ; keptCount--) {
    const truncated = [
      ...graphemes.slice(0, keptCount - (keptCount >> 1)),
      '…',
      ...graphemes.slice(graphemes.length - (keptCount >> 1)),
    ].join('');
    if (keptCount <= 0 || measureWidth(truncated) <= width) return truncated;
  }
}

/** Omits columns that are empty in every row. In a terminal, the table is fitted to its width. */
export async function formatTable<Row>(allColumns: Column<Row>[], rows: Row[]): Promise<string> {
  const columns = allColumns
    .map((column) => ({ ...column, cells: [column.title, ...rows.map((row) => escapeControls(column.text(row)))] }))
    .filter(({ cells }) => cells.slice(1).some((cell) => cell !== ''));
  const measureWidth = await loadWidthFunction(columns.flatMap(({ cells }) => cells));
  const measured = columns.map((column) => ({
    ...column,
    width: column.cells.reduce((widest, cell) => Math.max(widest, measureWidth(cell)), 0),
  }));
  const padded = fitColumns(measured, getTerminal()?.columns || Infinity).map(({ cells, width, alignRight, style }) =>
    cells.map((fullText, line) => {
      const cell = truncateMiddle(fullText, width, measureWidth);
      const [text, padding] = [applyStyle(line === 0 ? 'bold' : style, cell), ' '.repeat(width - measureWidth(cell))];
      return alignRight ? padding + text : text + padding;
    }),
  );
  const formatLine = (line: number): string => padded.map((cells) => cells[line]).join(GAP);
  return Array.from({ length: rows.length + 1 }, (_, line) => formatLine(line).trimEnd()).join('\n');
}
