// What both pages have around their views: the data, the search, the theme and the keys.

import { byId, onKeys } from './dom.js';

// The bytes of one of the page's blocks, which are gzip in base64.
export async function readBlock(id) {
  const text = atob(byId(id).textContent);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream('gzip'));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

export const readText = async (id) => new TextDecoder().decode(await readBlock(id));

// Gives a function that reads the next column of so many LEB128 numbers.
export function columnReader(bytes) {
  let at = 0;
  return (count, Column = Uint32Array) => {
    const column = new Column(count);
    for (let i = 0; i < count; i++) {
      let value = 0;
      let scale = 1;
      for (; bytes[at] > 127; scale *= 128) value += (bytes[at++] - 128) * scale;
      column[i] = value + bytes[at++] * scale;
    }
    return column;
  };
}

// Gives a function that undoes recall_pack() of page.c, for one column.
export function recaller() {
  const known = [];
  return (context, packed) => {
    const values = (known[context] ??= []);
    if (packed < values.length) return values[packed];
    values.push(packed - values.length);
    return values.at(-1);
  };
}

// A test of names, or null without a search. What is typed counts as plain text or as a pattern.
export function searchTest() {
  const typed = byId('search').value;
  if (!typed) return null;
  const lower = typed.toLowerCase();
  const holds = (name) => name.toLowerCase().includes(lower);
  try {
    const pattern = new RegExp(typed, 'i');
    return (name) => holds(name) || pattern.test(name);
  } catch {
    return holds;
  }
}

function switchTheme() {
  const root = document.documentElement;
  const preferred = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  root.dataset.theme = (root.dataset.theme ?? preferred) === 'dark' ? 'light' : 'dark';
}

// A control with a data-key is worked by that key. Escape ends the search, or else calls undo().
export function startShell({ title, searched, undo }) {
  const search = byId('search');
  const actions = {
    Escape() {
      const open = document.querySelector(':popover-open');
      if (open) return open.hidePopover();
      if (!search.value && document.activeElement !== search) return undo();
      search.value = '';
      search.blur();
      return searched();
    },
  };
  for (const control of document.querySelectorAll('[data-key]')) {
    control.title = `${control.title} (${control.dataset.key})`;
    actions[control.dataset.key] = () =>
      control.matches('button') ? control.click() : control.focus();
  }
  onKeys(document, actions);
  search.addEventListener('input', searched);
  byId('theme').addEventListener('click', switchTheme);
  byId('title').textContent = byId('title').title = title;
  document.title = `${title} – jitlens`;
}

export function run(start) {
  start().then(
    () => document.body.setAttribute('aria-busy', false),
    (error) => {
      byId('title').textContent = `This page cannot be shown: ${error.message}`;
      throw error;
    },
  );
}
