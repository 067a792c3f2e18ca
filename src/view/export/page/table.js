// The table of functions. It is sorted by any column, and grows as it is scrolled.

import { byId, clamp, element, onKeys } from './dom.js';

const ROWS_AT_ONCE = 100;

export class Table {
  // A column is { title, className, value(row), cell(row) }. open(row) is called for a chosen row.
  constructor(columns, sortedBy, open) {
    Object.assign(this, { columns, sortedBy, open, reversed: false, rows: [], chosen: null });
    this.pane = byId('functions');
    this.body = element('tbody');
    this.headings = columns.map((column) => this.makeHeading(column));
    const head = element('thead', '', element('tr', '', ...this.headings));
    this.pane.append(element('table', '', head, this.body));
    this.body.addEventListener('click', ({ target }) =>
      this.choose(target.closest('tr').sectionRowIndex),
    );
    this.pane.addEventListener('scroll', () => {
      const { scrollTop, scrollHeight, clientHeight } = this.pane;
      if (scrollTop + 2 * clientHeight > scrollHeight) this.drawMore();
    });
    onKeys(this.pane, {
      ArrowUp: () => this.choose(this.rows.indexOf(this.chosen) - 1),
      ArrowDown: () => this.choose(this.rows.indexOf(this.chosen) + 1),
    });
  }

  makeHeading(column) {
    const button = element('button', '', column.title);
    button.addEventListener('click', () => {
      this.reversed = this.sortedBy === column && !this.reversed;
      this.sortedBy = column;
      this.show(this.rows);
    });
    return element('th', column.className, button);
  }

  // Numbers start with the greatest, and names with the first.
  show(rows) {
    const { value, className } = this.sortedBy;
    const falling = (className === 'number') !== this.reversed;
    const compare = (a, b) => (a > b) - (a < b);
    this.rows = rows.toSorted((a, b) => compare(value(a), value(b)) * (falling ? -1 : 1));
    this.columns.forEach((column, i) => {
      const order = falling ? 'descending' : 'ascending';
      this.headings[i].setAttribute('aria-sort', column === this.sortedBy ? order : 'none');
    });
    this.body.replaceChildren();
    this.drawMore();
  }

  drawMore() {
    const drawn = this.body.rows.length;
    for (const row of this.rows.slice(drawn, drawn + ROWS_AT_ONCE)) {
      const cells = this.columns.map(({ className, value, cell = value }) => {
        const made = element('td', className, cell(row));
        if (className !== 'number') made.title = value(row);
        return made;
      });
      this.body.append(element('tr', row === this.chosen ? 'chosen' : '', ...cells));
    }
  }

  mark(row) {
    this.chosen = row;
    this.body.querySelector('.chosen')?.classList.remove('chosen');
    const line = this.body.rows[this.rows.indexOf(row)];
    line?.classList.add('chosen');
    line?.scrollIntoView({ block: 'nearest' });
  }

  choose(index) {
    const row = this.rows[clamp(index, 0, this.rows.length - 1)];
    if (!row) return;
    this.mark(row);
    this.open(row);
  }
}
