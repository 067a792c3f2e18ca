// Zoom and search for the SVG flame graph, which is complete without them.

const LETTER_WIDTH = 6.7;
const PADDING = 3;

const boxes = [...document.querySelectorAll('#boxes g')].map((group) => {
  const [title, rect, label] = group.children;
  const [x, y, width] = ['x', 'y', 'width'].map((name) => Number(rect.getAttribute(name)));
  return { group, rect, label, x, y, width, name: title.textContent.replace(/ \([^(]*$/, '') };
});
const [root] = boxes;
// Boxes that are too narrow to draw may hold more of what a search looks for.
const bound = Number(document.getElementById('boxes').dataset.omitted) ? 'at least ' : '';

function place({ rect, label, name }, x, width) {
  const room = Math.floor((width - 2 * PADDING) / LETTER_WIDTH);
  const letters = [...name];
  rect.setAttribute('x', x);
  rect.setAttribute('width', width);
  label.setAttribute('x', x + PADDING);
  if (letters.length <= room) label.textContent = name;
  else label.textContent = room < 3 ? '' : `${letters.slice(0, room - 1).join('')}…`;
}

function holds(outer, inner) {
  const middle = inner.x + inner.width / 2;
  return outer.y >= inner.y && middle > outer.x && middle < outer.x + outer.width;
}

function zoom(target) {
  const scale = root.width / target.width;
  for (const box of boxes) {
    const inside = holds(target, box);
    box.group.style.display = inside || holds(box, target) ? '' : 'none';
    if (inside) place(box, root.x + (box.x - target.x) * scale, box.width * scale);
    else place(box, root.x, root.width);
  }
}

function search() {
  const typed = prompt('Search for')?.toLowerCase();
  let [covered, reached] = [0, 0];
  // Boxes come from left to right, each before those that stand on it.
  for (const { group, name, x, width } of boxes) {
    const found = !typed || (group !== root.group && name.toLowerCase().includes(typed));
    group.style.opacity = found ? '' : 0.25;
    if (found && x + width / 2 > reached) [covered, reached] = [covered + width, x + width];
  }
  const share = ((100 * covered) / root.width).toFixed(1);
  document.getElementById('search').textContent = typed ? `${typed}: ${bound}${share}%` : 'Search';
}

for (const box of boxes) box.group.addEventListener('click', () => zoom(box));
root.group.scrollIntoView({ block: 'end' });
document.getElementById('search').textContent = 'Search';
document.getElementById('search').addEventListener('click', search);
addEventListener('keydown', ({ key }) => {
  if (key === '/') search();
  if (key === 'Escape') zoom(root);
});
