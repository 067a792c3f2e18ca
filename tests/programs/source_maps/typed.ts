// The types take up lines that the compiler leaves out.
declare const process: { cpuUsage(): { user: number } };

interface Unused {
  first: number;
  second: string;
}

function mix(sum: number): number { // name: mix
  for (let i = 0; i < 40; i++) sum = (sum * 31 + i) | 0; // the hot line
  return sum;
}

type Other = Unused[];

export function hot(): number { // name: hot
  let sum = 0;
  for (let i = 0; i < 5000; i++) sum = mix(sum); // the call of mix
  return sum;
}

for (const end = process.cpuUsage().user + 600000; process.cpuUsage().user < end; ) hot();
