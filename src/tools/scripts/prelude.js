// Runs before every script: gives it `call` and `console`, and turns what it exports and returns into JSON.
(callTool, report) => {
  // The host's own form of each result, so that a script which returns one passes its pictures on.
  const originals = new WeakMap();
  const show = (value) =>
    typeof value === "string" || value instanceof Error ? String(value) : JSON.stringify(value, null, 1);

  globalThis.call = (tool, args) => {
    const original = callTool(String(tool), JSON.stringify(args ?? {}));
    const { output, data } = JSON.parse(original);
    if (output.failed) {
      throw Object.assign(new Error(`${tool}: ${output.text}`), { text: output.text, data });
    }
    const result = Object.freeze({ text: output.text, data });
    originals.set(result, original);
    return result;
  };
  const log = (...values) => report(values.map(show).join(" ").toWellFormed());
  globalThis.console = { log, info: log, debug: log, warn: log, error: log };

  const json = (value) =>
    JSON.stringify(value, (_, part) => (typeof part === "string" ? part.toWellFormed() : part));

  return async (tool, args) => {
    if (typeof tool?.run !== "function") {
      throw "it must `export default` an object with `description`, `parameters` and a `run` function";
    }
    if (args === undefined) return json(tool);
    let value;
    try {
      value = await tool.run(JSON.parse(args));
    } catch (thrown) {
      throw thrown?.constructor === Object ? JSON.stringify(thrown) : thrown;
    }
    if (originals.has(value)) return originals.get(value);
    const text = typeof value === "string" ? value : (JSON.stringify(value) ?? "Done.");
    return json({ output: { text }, data: typeof value === "object" ? value : null });
  };
};
