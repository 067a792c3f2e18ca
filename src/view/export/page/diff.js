// The page of a comparison: one flame graph, coloured by how each stack's share has changed.

import { byId, countText, element, isPressed, onToggle, percentOf } from './dom.js';
import { Flame } from './flame.js';
import { columnReader, readBlock, readText, run, searchTest, startShell } from './shell.js';
import { Stacks } from './stacks.js';
import { Table } from './table.js';

const FULL_COLOUR_POINTS = 20;

const shareText = (percent) => `${percent.toFixed(2)}%`;
const changeText = (points) => `${points < 0 ? '−' : '+'}${Math.abs(points).toFixed(2)}`;

function changeCell({ change, noise }) {
  if (noise) return element('span', 'dim', `${changeText(change)} ~`);
  return element('b', change > 0 ? 'grown' : 'shrunk', changeText(change));
}

function diffColumns() {
  const number = (title, value, cell) => ({ title, className: 'number', value, cell });
  return [
    number('Before', (row) => row.old_percent, (row) => shareText(row.old_percent)),
    number('After', (row) => row.new_percent, (row) => shareText(row.new_percent)),
    number('Change', (row) => Math.abs(row.change), changeCell),
    { title: 'Function', className: 'name', value: (row) => row.function },
    { title: 'Object', className: 'object', value: (row) => row.dso ?? 'generated' },
  ];
}

class DiffPage {
  constructor(facts, readColumn) {
    this.facts = facts;
    this.stacks = new Stacks(readColumn, facts.nodeCount);
    const readWeights = () => this.stacks.weigh(readColumn(facts.nodeCount, Float64Array));
    const readSide = () => ({ counts: readWeights(), weights: readWeights() });
    this.sides = [readSide(), readSide()];
    this.names = facts.functions.map((row) => row.function);
    this.flame = new Flame(this);
    const columns = diffColumns();
    this.table = new Table(columns, columns[2], () => {
      this.flame.draw();
      this.flame.reveal();
    });
    onToggle('invert', () => this.show());
    onToggle('earlier', () => this.show());
    startShell({
      title: `${facts.old.file} → ${facts.new.file}`,
      searched: () => this.search(),
      undo: () => this.flame.unzoom(),
    });
    const [before, after] = [facts.old, facts.new].map((side) => countText(side.samples, 'sample'));
    byId('summary').textContent = `${before} before, ${after} after · ${facts.new.event}`;
    this.show();
    this.table.choose(0);
  }

  show() {
    this.flame.show({
      stacks: this.stacks,
      weights: this.sides[isPressed('earlier') ? 0 : 1].weights,
      inverted: isPressed('invert'),
      isLeaf: (node) => this.sides.some(({ counts }) => counts.self[node]),
      keys: this.names.map((_, i) => i),
      names: this.names,
    });
    this.search();
  }

  search() {
    const test = searchTest();
    const rows = this.facts.functions.filter((row) => 'change' in row);
    this.flame.highlight(test && this.names.map(test));
    this.table.show(test ? rows.filter((row) => test(row.function)) : rows);
  }

  // The test for noise is that of comparison.c, here for a stack instead of a function.
  compare(box) {
    const totals = [this.facts.old, this.facts.new];
    const [before, after] = this.sides.map(({ weights }, side) =>
      percentOf(box.measure(weights), totals[side].period),
    );
    const [m, n] = totals.map(({ samples }) => samples);
    const pooled = (before * m + after * n) / (m + n);
    const margin = this.facts.deviations * Math.sqrt(pooled * (100 - pooled) * (1 / m + 1 / n));
    return { before, after, change: after - before, noise: !(Math.abs(after - before) > margin) };
  }

  // The rest is what the flame graph asks about its boxes.

  background(box) {
    const { change, noise } = this.compare(box);
    if (noise) return 'var(--same)';
    const strength = 30 + 70 * Math.min(Math.abs(change) / FULL_COLOUR_POINTS, 1);
    return `color-mix(in srgb, var(${change > 0 ? '--grown' : '--shrunk'}) ${strength}%, white)`;
  }

  classOf(box) {
    if (!box.parent) return 'root';
    return this.facts.functions[box.frame] === this.table.chosen ? 'chosen' : '';
  }

  describe(box) {
    const { before, after, change, noise } = this.compare(box);
    const verdict = `${changeText(change)} points${noise ? ', within sampling noise' : ''}`;
    return [element('b', '', box.name), `${shareText(before)} → ${shareText(after)}`, verdict];
  }

  open(box) {
    this.table.mark(this.facts.functions[box.frame]);
  }
}

run(async () => {
  const [facts, numbers] = await Promise.all([readText('facts'), readBlock('numbers')]);
  return new DiffPage(JSON.parse(facts), columnReader(numbers));
});
