// The changes of a comparison: how those of stacks are judged, and how all are written. A change
// has the keys of a row of `diff --json`.

import { percentOf } from './dom.js';

const signed = (value, decimals) => `${value < 0 ? '−' : '+'}${Math.abs(value).toFixed(decimals)}`;

export const shareText = (percent) => `${percent.toFixed(2)}%`;

export class Changes {
  constructor(facts) {
    Object.assign(this, { facts, byShare: facts.byShare, totals: [facts.old, facts.new] });
  }

  // From each side's { period, squares }. The tests for noise are those of comparison.c.
  judge(sides) {
    const { totals } = this;
    const isNoise = (change, variance) =>
      !(Math.abs(change) > this.facts.deviations * Math.sqrt(variance));
    const shares = sides.map(({ period }, i) => percentOf(period, totals[i].period));
    const [m, n] = totals.map(({ samples }) => samples);
    const pooled = (shares[0] * m + shares[1] * n) / (m + n);
    const costs = sides.map(({ period }, i) => period / totals[i].work);
    const steps = sides.map(({ period, squares }, i) => {
      const step = period ? squares / period : totals[i].period / totals[i].samples;
      return Math.max(step, 1) / totals[i].work;
    });
    const spread = (i, j) => costs[0] * steps[i] + costs[1] * steps[j];
    return {
      old_period: sides[0].period,
      new_period: sides[1].period,
      old_percent: shares[0],
      new_percent: shares[1],
      change: shares[1] - shares[0],
      noise: isNoise(shares[1] - shares[0], Math.max(pooled * (100 - pooled), 0) * (1 / m + 1 / n)),
      period_change: costs[1] - costs[0],
      period_noise: isNoise(costs[1] - costs[0], Math.max(spread(0, 1), spread(1, 0))),
      growth: percentOf(costs[1] - costs[0], totals[0].period / totals[0].work),
    };
  }

  // In percent of the old total, or in points.
  size(row) {
    return this.byShare ? row.change : row.growth;
  }

  isNoise(row) {
    return this.byShare ? row.noise : row.period_noise;
  }

  sizeText(row) {
    return `${signed(this.size(row), 2)}${this.byShare ? '' : '%'}`;
  }

  // `side` is 'old' or 'new'.
  valueText(row, side) {
    if (this.byShare) return shareText(row[`${side}_percent`]);
    const { name, size, decimals } = this.facts.unit;
    const cost = row[`${side}_period`] / this.facts[side].work;
    return `${(cost / size).toFixed(decimals)} ${name}`.trim();
  }

  periodChangeText(row) {
    const { name, size, decimals } = this.facts.unit;
    return `${signed(row.period_change / size, decimals)} ${name}`.trim();
  }

  describe(row) {
    const values = `${this.valueText(row, 'old')} → ${this.valueText(row, 'new')}`;
    const size = `${this.sizeText(row)} ${this.byShare ? 'points' : 'of the old total'}`;
    return `${values}, ${size}${this.isNoise(row) ? ', within sampling noise' : ''}`;
  }
}
