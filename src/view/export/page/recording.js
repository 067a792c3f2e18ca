// The profile that html.c wrote, and its sums over a span of time and a choice of threads.

import { addTo } from './dom.js';
import { columnReader, readBlock, readText, recaller } from './shell.js';
import { Stacks } from './stacks.js';

function accumulate(column) {
  for (let i = 1; i < column.length; i++) column[i] += column[i - 1];
  return column;
}

// These two undo pack_nodes() and pack_spots() of html.c.
function unpackNodes(column) {
  let highest = 0;
  for (let i = 0; i < column.length; i++) {
    column[i] = column[i] & 1 ? (highest += column[i] >>> 1) : column[i] >>> 1;
  }
  return column;
}

// A spot is an offset in a code. Gives all that there are, and each sample's.
function unpackSpots(codes, offsets, frameOfSample) {
  const [recallCode, recallSpot] = [recaller(), []];
  const spots = [];
  for (let i = 0; i < codes.length; i++) {
    const code = recallCode(frameOfSample(i), codes[i]);
    const known = (recallSpot[code] ??= []);
    if (offsets[i] < known.length) {
      codes[i] = known[offsets[i]];
    } else {
      codes[i] = spots.push({ code: code - 1, offset: offsets[i] - known.length }) - 1;
      known.push(codes[i]);
    }
  }
  return [spots, codes];
}

// The index of the first entry of a rising column that is not below `value`.
export function lowerBound(column, value) {
  let [low, high] = [0, column.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (column[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

export class Recording {
  static async load() {
    const [facts, numbers] = await Promise.all([readText('facts'), readBlock('numbers')]);
    return new Recording(JSON.parse(facts), columnReader(numbers));
  }

  constructor(facts, readColumn) {
    Object.assign(this, facts);
    const count = facts.sampleCount;
    this.stacks = new Stacks(readColumn, facts.nodeCount);
    const ticks = accumulate(readColumn(count));
    const threads = readColumn(count);
    const nodes = unpackNodes(readColumn(count));
    const frameOfSample = (i) => this.stacks.frames[nodes[i]];
    const [all, spots] = unpackSpots(readColumn(count), readColumn(count), frameOfSample);
    this.spots = all;
    this.samples = { ticks, threads, nodes, spots, weights: readColumn(count, Float64Array) };
    this.groupFrames();
  }

  // A function's frames are its tiers, and the places where it was inlined.
  groupFrames() {
    const functions = new Map();
    const tiers = new Map();
    for (const [id, frame] of this.frames.entries()) {
      const key = `${frame.function}\0${frame.dso}`;
      if (!functions.has(key)) {
        const { function: name, dso } = frame;
        functions.set(key, { id: functions.size, name, dso, frames: [], codes: [] });
      }
      frame.owner = functions.get(key);
      frame.owner.frames.push(frame);
      frame.host ??= id;
      frame.inlined = frame.host !== id;
      // As in `report`, inlined native code is the own time of the function that holds it.
      frame.counted = frame.dso ? this.frames[frame.host] : frame;
      const tier = `${frame.owner.id} ${frame.kind} ${frame.inlined}`;
      if (!tiers.has(tier)) tiers.set(tier, tiers.size);
      frame.tierKey = tiers.get(tier);
    }
    this.codes.forEach((code, id) => {
      Object.assign(code, { id, frame: this.frames[code.frame] });
      code.frame.owner.codes.push(code);
    });
    this.functions = [...functions.values()];
    this.functionKeys = this.frames.map((frame) => frame.owner.id);
    this.tierKeys = this.frames.map((frame) => frame.tierKey);
    this.outermost = this.stacks.outermost(this.functionKeys, functions.size);
  }

  seconds(ticks) {
    return (ticks * this.tickNanoseconds) / 1e9;
  }

  // `span` is [first tick, end tick], or null for all; `picked` has a flag for each thread.
  select(span, picked) {
    const { ticks, threads, nodes, spots, weights } = this.samples;
    const [first, end] = span ? span.map((tick) => lowerBound(ticks, tick)) : [0, ticks.length];
    const [self, counts] = [0, 0].map(() => new Float64Array(this.nodeCount));
    const [spotWeights, spotCounts] = [0, 0].map(() => new Float64Array(this.spots.length));
    for (let i = first; i < end; i++) {
      if (!picked[threads[i]]) continue;
      self[nodes[i]] += weights[i];
      counts[nodes[i]]++;
      spotWeights[spots[i]] += weights[i];
      spotCounts[spots[i]]++;
    }
    this.weights = this.stacks.weigh(self);
    this.counts = this.stacks.weigh(counts);
    this.whole = this.weights.total[0];
    this.sumFunctions();
    this.sumCodes(spotWeights, spotCounts);
  }

  sumFunctions() {
    const { stacks, weights, counts, frames } = this;
    for (const each of this.functions) Object.assign(each, { self: 0, total: 0, samples: 0 });
    for (const frame of frames) Object.assign(frame, { self: 0, total: 0 });
    for (let node = 1; node < stacks.count; node++) {
      if (!counts.total[node]) continue;
      const frame = frames[stacks.frames[node]];
      const { counted } = frame;
      counted.self += weights.self[node];
      counted.owner.self += weights.self[node];
      counted.owner.samples += counts.self[node];
      frame.total += weights.total[node];
      if (this.outermost[node]) frame.owner.total += weights.total[node];
    }
  }

  sumCodes(spotWeights, spotCounts) {
    for (const code of this.codes) Object.assign(code, { weight: 0, samples: 0, hits: [] });
    for (const [spot, { code: id, offset }] of this.spots.entries()) {
      if (id < 0 || !spotCounts[spot]) continue;
      const code = this.codes[id];
      const [weight, samples] = [spotWeights[spot], spotCounts[spot]];
      code.hits.push({ offset, weight, samples });
      code.weight += weight;
      code.samples += samples;
    }
  }

  // [kind, weight] pairs of these frames, in the order of the kinds.
  byKind(frames, measure) {
    const sums = new Map();
    for (const frame of frames) if (frame[measure]) addTo(sums, frame.kind, frame[measure]);
    return [...sums].sort(([a], [b]) => a - b);
  }

  // Instructions are unpacked when they are first wanted, and parsed one function at a time.
  async listing(code) {
    this.listings ??= readText('listings').then((text) => text.split('\n'));
    return JSON.parse((await this.listings)[code.id]);
  }
}
