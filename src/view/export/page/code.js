// The pane that shows a function's compilations, one at a time or side by side.

import { byId, countText, element, isPressed, onToggle } from './dom.js';
import { percentText, secondsText, swatch } from './dom.js';
import { Listing } from './listing.js';

const FIRST_SIDE_BY_SIDE = 2;
const MOST_COMPILATIONS = 100;

const hottestFirst = (a, b) => b.weight - a.weight || b.frame.total - a.frame.total;

export class CodePane {
  constructor(recording) {
    Object.assign(this, { recording, codes: [], shown: [], listings: [] });
    onToggle('beside', () => this.showFirst(this.shown[0]));
    onToggle('lines', () => this.draw());
    byId('next').addEventListener('click', () => {
      for (const listing of this.listings) listing.goToNextHot();
    });
  }

  // Shows a function, or the code that it was inlined into. That of `frames` comes first.
  open(owner, frames = owner.frames) {
    const hostsOf = (some) => new Set(some.map(({ host }) => this.recording.frames[host]));
    const [wanted, related] = [hostsOf(frames), hostsOf(owner.frames)];
    const owners = new Set([owner, ...[...wanted].map((host) => host.owner)]);
    const all = [...owners].flatMap(({ codes }) => codes.filter(({ frame }) => related.has(frame)));
    const first = all.sort(hottestFirst).find(({ frame }) => wanted.has(frame));
    this.owner = owner;
    this.codes = [...new Set([...all.slice(0, MOST_COMPILATIONS), ...(first ? [first] : [])])];
    this.codes.sort((a, b) => (a.from ?? 0) - (b.from ?? 0));
    byId('function').textContent = byId('function').title = owner.name;
    this.showFirst(first);
  }

  showFirst(first) {
    const ranked = new Set(first ? [first, ...this.codes.toSorted(hottestFirst)] : []);
    this.shown = [...ranked].slice(0, isPressed('beside') ? FIRST_SIDE_BY_SIDE : 1);
    this.draw();
  }

  // After a change of span or threads, another compilation may be the one that ran.
  refresh() {
    if (this.shown.some(({ samples }) => samples)) this.draw();
    else if (this.owner) this.open(this.owner);
  }

  toggle(code) {
    if (!isPressed('beside')) this.shown = [code];
    else if (!this.shown.includes(code)) this.shown.push(code);
    else if (this.shown.length > 1) this.shown.splice(this.shown.indexOf(code), 1);
    this.draw();
    byId('compilations').children[this.codes.indexOf(code)].focus();
  }

  kindOf(code) {
    const { name, colour } = this.recording.kinds[code.frame.kind];
    const host = code.frame.owner === this.owner ? '' : ` in ${code.frame.function}`;
    return [swatch(colour), `${name}${host}`];
  }

  makeButton(code) {
    const share = element('span', 'dim', ` ${percentText(code.weight, this.recording.whole)}`);
    const button = element('button', '', ...this.kindOf(code), share);
    button.title = this.summary(code);
    button.setAttribute('aria-pressed', this.shown.includes(code));
    button.addEventListener('click', () => this.toggle(code));
    return button;
  }

  summary({ samples, size, address, from, until, version, partial }) {
    const time = (word, tick) => tick && `${word} ${secondsText(this.recording.seconds(tick))}`;
    const facts = [
      countText(samples, 'sample'),
      `${countText(size, 'byte')} at ${address}`,
      time('from', from),
      time('until', until),
      version > 1 && `patched (version ${version})`,
      partial && 'pages that were not caught show as zeros',
    ];
    return facts.filter(Boolean).join(', ');
  }

  makeColumn(code, listing) {
    const facts = element('span', 'dim', ` ${this.summary(code)}`);
    const heading = element('div', 'heading', ...this.kindOf(code), facts);
    heading.title = this.summary(code);
    return element('div', 'column', heading, listing.element);
  }

  async draw() {
    const shown = (this.drawing = this.codes.filter((code) => this.shown.includes(code)));
    byId('compilations').replaceChildren(...this.codes.map((code) => this.makeButton(code)));
    byId('compilations').hidden = byId('beside').disabled = this.codes.length < 2;
    byId('columns').setAttribute('aria-busy', true);
    const data = await Promise.all(shown.map((code) => this.recording.listing(code)));
    if (this.drawing !== shown) return;
    this.listings = shown.map((code, i) => new Listing(code, data[i], isPressed('lines')));
    const columns = shown.map((code, i) => this.makeColumn(code, this.listings[i]));
    if (!shown.length) columns.push(element('p', 'remark', 'This code has no symbols.'));
    byId('columns').replaceChildren(...columns);
    for (const listing of this.listings) listing.goToNextHot();
    byId('columns').setAttribute('aria-busy', false);
  }
}
