// Sets up a program's world: tools, a console, and nothing that differs from one run to the next.
// `host` has call(tool, json) and print(text).
(host, seed, time) => {
  const { parse, stringify } = JSON;

  Math.random = () => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return seed / 2 ** 32;
  };
  const Clock = Date;
  Clock.now = () => time;
  globalThis.Date = Clock.prototype.constructor = new Proxy(Clock, {
    construct: (_, parts, target) => Reflect.construct(Clock, parts.length ? parts : [time], target),
    apply: () => new Clock(time).toString(),
  });
  delete globalThis.performance;

  // Slicing a string can leave half a character, which UTF-8 cannot carry.
  const portable = (_, value) =>
    typeof value === "bigint" || typeof value === "string" ? String(value).toWellFormed() : value;
  const show = (value) =>
    typeof value === "string" || value instanceof Error
      ? String(value)
      : (stringify(value, portable) ?? String(value));
  const log = (...values) => host.print(values.map(show).join(" ").toWellFormed());
  globalThis.console = { log, info: log, warn: log, error: log, debug: log };

  // Results come in the order of the calls.
  const waiting = [];
  const tool = (name) => (args) => {
    // Made here, so that it holds the line of the call.
    const error = new Error();
    host.call(name, stringify(args ?? {}, portable) ?? "null");
    return new Promise((resolve, reject) => waiting.push({ resolve, reject, error }));
  };
  globalThis.tools = new Proxy({}, {
    get: (_, name) => (typeof name === "string" && name !== "then" ? tool(name) : undefined),
  });

  return {
    async start(program) {
      const value = await program();
      if (typeof value === "function") throw new Error("The program returned a function. Call it.");
      if (value !== undefined) log(value);
    },
    answer(json, failed) {
      const { resolve, reject, error } = waiting.shift();
      if (failed) reject(Object.assign(error, parse(json)));
      else resolve(parse(json));
    },
  };
};
