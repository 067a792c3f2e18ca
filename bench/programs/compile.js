// Checks and translates files with the TypeScript compiler: compile.js TYPESCRIPT [SECONDS].
const ts = require(require("path").resolve(process.argv[2]));

const source = Array.from({ length: 10 }, (_, i) => `
  interface Item${i}<T> { key: string; value: T; tags?: readonly string[] }
  export class Store${i}<T extends { id: number }> {
    private items: Item${i}<T>[] = [];
    add(value: T, ...tags: string[]): this {
      this.items.push({ key: \`item \${value.id}\`, value, tags });
      return this;
    }
    pick<K extends keyof T>(field: K): T[K][] {
      return this.items.filter(({ tags }) => tags?.length).map((item) => item.value[field]);
    }
  }`).join("");
const options = { strict: true, target: ts.ScriptTarget.ES5, lib: ["lib.es5.d.ts"], types: [] };
const host = ts.createCompilerHost(options);
const readLibrary = host.getSourceFile;
const libraries = {};

host.getSourceFile = (name, version) => name === "store.ts"
  ? ts.createSourceFile(name, source, version) : (libraries[name] ??= readLibrary(name, version));
host.writeFile = () => {};

require("./turns")(() => {
  const program = ts.createProgram(["store.ts"], options, host);
  if (program.getSemanticDiagnostics(program.getSourceFile("store.ts")).length) {
    throw new Error("the source has errors");
  }
  program.emit();
});
