// One compilation's instructions or source lines. html_code.h says what a listing holds.

import { countText, element, percentOf, shortName } from './dom.js';
import { lowerBound } from './recording.js';

const HOT_PERCENT = 5;

function weighedRow(className, { weight = 0, samples = 0 }, code, ...cells) {
  const percent = percentOf(weight, code.weight);
  const share = element('span', 'share', samples ? percent.toFixed(2) : '');
  const row = element('div', `row ${className}`, share, ...cells);
  if (samples) {
    row.title = countText(samples, 'sample');
    row.dataset.percent = percent;
    row.style.setProperty('--heat', Math.min(0.06 + percent / 60, 0.5));
    row.classList.toggle('hot', percent >= HOT_PERCENT);
  }
  return row;
}

function addWeight(sum, { weight = 0, samples = 0 }) {
  sum.weight = (sum.weight ?? 0) + weight;
  sum.samples = (sum.samples ?? 0) + samples;
}

function addHits(rows, code) {
  const instructions = rows.filter((row) => 'at' in row);
  const offsets = instructions.map((row) => row.at);
  for (const hit of code.hits) {
    addWeight(instructions[Math.max(lowerBound(offsets, hit.offset + 1) - 1, 0)], hit);
  }
}

function sourceCells({ file, line, approximate, inlined, source }) {
  const mark = approximate ? ' (approximate)' : '';
  const place = element('span', 'place', `${file?.split('/').pop() ?? 'line'}:${line}${mark}`);
  place.title = file ?? '';
  const text = source ? `  ${source}` : '';
  return [place, text, element('span', 'dim', inlined ? `  in ${shortName(inlined)}` : '')];
}

// A jump within the code shows its target as the margin does.
function instructionText({ at, text, to }) {
  const [, mnemonic, operands] = /^(\S*)(.*)$/s.exec(text);
  if (to === undefined) return [element('b', '', mnemonic), element('span', '', operands)];
  const target = `${to > at ? '↓' : '↑'} ${to.toString(16)}`;
  const link = element('a', '', operands.replace(/(0x[0-9a-f]+( <.*>)?|<.*>|…)$/, target));
  link.dataset.to = to;
  return [element('b', '', mnemonic), link];
}

// Fades the rows that are not of this inlined function.
function fadeOthers(rows, made, inlined) {
  let inside = false;
  if (!rows.some((row) => row.inlined === inlined)) return;
  rows.forEach((row, i) => {
    if (row.line) inside = row.inlined === inlined;
    made[i].classList.toggle('other', !inside);
  });
}

function instructionRow(row, code) {
  const loops = element('span', 'dim', row.loops ?? '');
  const margin = (text) => [element('span', 'offset', text), loops];
  if (row.skipped) {
    const text = `… ${countText(row.skipped, 'instruction')} without samples`;
    return weighedRow('dim', row, code, ...margin(''), text);
  }
  if (row.line) return weighedRow('source', row, code, ...margin(''), ...sourceCells(row));
  const cells = [...margin(row.at.toString(16)), ...instructionText(row)];
  const made = weighedRow('instruction', row, code, ...cells);
  made.dataset.at = row.at;
  return made;
}

function lineRows(rows, code) {
  const lines = new Map();
  let current = null;
  for (const row of rows) {
    if (row.line) {
      const key = `${row.line} ${row.approximate} ${row.file}`;
      if (!lines.has(key)) lines.set(key, row);
      current = lines.get(key);
    } else if (current && !row.lineless) {
      addWeight(current, row);
    }
  }
  if (!lines.size) return [element('p', 'remark', 'No source lines are known for this code.')];
  return [...lines.values()]
    .sort((a, b) => (a.file ?? '').localeCompare(b.file ?? '') || a.line - b.line)
    .map((line) => weighedRow('source', line, code, '  ', ...sourceCells(line)));
}

export class Listing {
  // `inlined` names the function of interest where that is only a part of the code.
  constructor(code, { rows, reason }, { byLine, inlined }) {
    this.element = element('div', 'listing');
    this.element.tabIndex = 0;
    this.visited = 0;
    if (reason) {
      this.element.append(element('p', 'remark', `No instructions: ${reason}.`));
      return;
    }
    addHits(rows, code);
    const made = byLine ? lineRows(rows, code) : rows.map((row) => instructionRow(row, code));
    if (inlined && !byLine) fadeOthers(rows, made, inlined);
    for (const row of made) this.element.append(row);
    this.element.addEventListener('click', ({ target: { dataset } }) => {
      if (dataset.to) this.goTo(this.element.querySelector(`[data-at="${dataset.to}"]`));
    });
  }

  goTo(row) {
    if (!row) return;
    this.element.querySelector('.current')?.classList.remove('current');
    row.classList.add('current');
    this.element.scrollTop = row.offsetTop - this.element.clientHeight / 2;
  }

  // To the hottest row, then to the next hottest, and so on.
  goToNextHot() {
    const rows = [...this.element.querySelectorAll('[data-percent]')];
    const faded = (row) => row.classList.contains('other');
    rows.sort((a, b) => faded(a) - faded(b) || b.dataset.percent - a.dataset.percent);
    this.goTo(rows[this.visited++ % rows.length]);
  }
}
