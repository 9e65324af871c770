import { type Report, sectionsOf } from '../report.js';
import { range, roundedFor, type Section, type Target } from './section.js';

export function describeHardware({ cpu, cores, node, natsServer }: Report['hardware']): string {
  return `${cpu}, ${cores} cores, Node ${node}, nats-server ${natsServer}`;
}

export function formatReport(report: Report, style: 'text' | 'markdown'): string {
  const sections = sectionsOf(report);
  const targets = targetsSection(sections.flatMap((section) => section.targets));
  const shown = [...sections, targets].filter(({ rows }) => rows.length > 0);
  const paragraphs = shown.flatMap(style === 'text' ? asText : asMarkdown);
  return [describeHardware(report.hardware), ...paragraphs].filter(Boolean).join('\n\n');
}

function targetsSection(targets: Target[]): Section {
  const rows = targets.map((target) => {
    const { what, value, unit, bound, limit, met, spread } = target;
    const format = (figure: number) => roundedFor(target, figure) + unit;
    return [
      what,
      format(value),
      spread ? range(spread, format) : '-',
      `${bound} ${limit}${unit}`,
      met ? 'met' : 'MISSED',
    ];
  });
  return {
    title: 'Targets',
    headings: ['', 'measured', 'lowest to highest', 'target', 'result'],
    rows,
    notes: [],
    targets,
  };
}

function asText(section: Section): string[] {
  const lines = aligned(section).map((cells) => cells.join('  '));
  return [`== ${section.title}`, lines.join('\n'), section.notes.join('\n')];
}

function asMarkdown(section: Section): string[] {
  const [headings, ...rows] = aligned(section);
  const rule = headings!.map(({ length }, column) => (column === 0 ? '-' : ':').padStart(length, '-'));
  const lines = [headings!, rule, ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  return [`### ${section.title}`, lines.join('\n'), section.notes.join('\n')];
}

function aligned({ headings, rows }: Section): string[][] {
  const all = [headings, ...rows];
  const widths = headings.map((_, column) => Math.max(...all.map((row) => row[column]!.length)));
  return all.map((row) =>
    row.map((cell, column) => (column === 0 ? cell.padEnd(widths[0]!) : cell.padStart(widths[column]!))),
  );
}
