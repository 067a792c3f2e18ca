// The flame graph, with callers above what they call.

import { addTooltip, byId, element, onKeys, percentText, shortName } from './dom.js';
import { Box } from './stacks.js';

const BOX_HEIGHT = 19;
const NARROWEST_BOX = 2;
const NARROWEST_LABEL = 24;
const LETTER_WIDTH = 7;

export class Flame {
  // `client` has background(box), classOf(box), describe(box), which gives lines, and open(box).
  constructor(client) {
    this.client = client;
    this.pane = byId('flame');
    this.boxes = new WeakMap();
    this.pane.addEventListener('click', ({ target }) => this.choose(this.boxes.get(target)));
    addTooltip(this.pane, ({ target }) =>
      this.boxes.has(target) ? client.describe(this.boxes.get(target)) : null,
    );
    onKeys(this.pane, {
      ArrowUp: () => this.point(this.cursor.parent),
      ArrowDown: () => this.point(this.cursor.children[0]),
      ArrowLeft: () => this.point(this.neighbour(-1)),
      ArrowRight: () => this.point(this.neighbour(1)),
      Enter: () => this.choose(this.cursor),
    });
    byId('unzoom').addEventListener('click', () => this.unzoom());
    addEventListener('resize', () => this.draw());
  }

  // Keeps the zoom where the new view has the same stack.
  show(view) {
    const keep = this.root?.view.inverted === view.inverted;
    this.root = Box.root(view);
    this.zoom = this.cursor = keep ? this.root.find(this.zoom) : this.root;
    this.draw();
  }

  // `found` says for each frame whether the search found it, or is null.
  highlight(found) {
    const { stacks, weights } = this.root.view;
    this.found = found;
    byId('found').textContent = found
      ? `in ${percentText(stacks.weightThrough(found, weights), this.root.weight)}`
      : '';
    this.draw();
  }

  // Says whether there was a zoom to undo.
  unzoom() {
    if (this.zoom === this.root) return false;
    this.zoom = this.cursor = this.root;
    this.draw();
    return true;
  }

  choose(box) {
    if (!box) return;
    this.zoom = this.cursor = box;
    if (box.parent) this.client.open(box);
    this.draw();
  }

  neighbour(step) {
    const row = this.cursor.parent?.children ?? [];
    return row[row.indexOf(this.cursor) + step];
  }

  point(box) {
    if (!box) return;
    this.cursor = box;
    const hidden = box.parent && !box.path.includes(this.zoom) && !this.zoom.path.includes(box);
    if (hidden && this.zoom !== this.root) this.zoom = box;
    if ((box.weight / this.zoom.weight) * this.pane.clientWidth < NARROWEST_BOX) this.zoom = box;
    this.draw();
    this.drawNow();
    byId('cursor').scrollIntoView({ block: 'nearest' });
  }

  // Scrolls to the widest box of the chosen function, unless that is too narrow to have a name.
  reveal() {
    this.drawNow();
    const named = [...this.pane.querySelectorAll('.chosen:not(:empty)')];
    const [widest] = named.sort((a, b) => this.boxes.get(b).weight - this.boxes.get(a).weight);
    if (!widest) return;
    const rows = Math.floor(this.pane.clientHeight / BOX_HEIGHT);
    const { depth } = this.boxes.get(widest);
    this.pane.scrollTop = (depth - Math.floor(rows * 0.7)) * BOX_HEIGHT;
  }

  isFound(box) {
    let found = false;
    box.forEachPart((frame) => (found ||= this.found[frame]));
    return found;
  }

  drawBox(box, left, width) {
    const made = element('div', `box ${this.client.classOf(box)}`);
    const fits = box.name.length * LETTER_WIDTH < width && !box.name.includes(' /');
    if (width >= NARROWEST_LABEL) made.append(fits ? box.name : shortName(box.name));
    if (this.found) made.classList.add(this.isFound(box) ? 'found' : 'faint');
    else if (box.depth < this.zoom.depth) made.classList.add('faint');
    if (box === this.cursor) {
      made.id = 'cursor';
      made.setAttribute('role', 'treeitem');
      made.setAttribute('aria-label', `${box.name}, ${percentText(box.weight, this.root.weight)}`);
    }
    made.style.cssText = `left:${left}px;width:${width - 1}px;top:${box.depth * BOX_HEIGHT}px`;
    if (box.parent) made.style.background = this.client.background(box);
    this.boxes.set(made, box);
    return made;
  }

  // Several changes in a row are drawn once.
  draw() {
    if (!this.stale) queueMicrotask(() => this.drawNow());
    this.stale = true;
  }

  drawNow() {
    if (!this.stale) return;
    this.stale = false;
    const drawn = document.createDocumentFragment();
    const fullWidth = this.pane.clientWidth;
    const scale = fullWidth / this.zoom.weight;
    const waiting = this.root.weight ? [[this.zoom, 0]] : [];
    for (let box = this.zoom.parent; box; box = box.parent) {
      drawn.append(this.drawBox(box, 0, fullWidth));
    }
    while (waiting.length) {
      const [box, left] = waiting.pop();
      drawn.append(this.drawBox(box, left, box.weight * scale));
      let at = left;
      for (const child of box.children) {
        if (child.weight * scale < NARROWEST_BOX) break;
        waiting.push([child, at]);
        at += child.weight * scale;
      }
    }
    if (!this.root.weight) drawn.append(element('p', 'remark', 'No samples here.'));
    this.pane.replaceChildren(drawn);
    byId('unzoom').disabled = this.zoom === this.root;
  }
}
