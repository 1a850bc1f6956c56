// Runs a config's JavaScript for node_process.py. Each line of stdin is a job, and each marked line of stdout an answer.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const modules = require("node:module");
const { fileURLToPath, pathToFileURL } = require("node:url");

const mark = process.argv[2];
const send = process.stdout.write.bind(process.stdout);
process.stdout.write = process.stderr.write.bind(process.stderr);
// Inline code has no `require`, so promptfoo's users reach it through `process.mainModule`.
process.mainModule = { require: modules.createRequire(path.resolve("config.js")) };

const touched = { read: new Set(), written: new Set() };

function note(kind, file) {
  if (file instanceof URL || String(file).startsWith("file:")) file = fileURLToPath(file);
  if (typeof file === "string" && !/[/\\]node_modules[/\\]/.test(file)) touched[kind].add(path.resolve(file));
}

const watched = {
  read: ["readFile", "readFileSync", "createReadStream"],
  written: ["writeFile", "writeFileSync", "appendFile", "appendFileSync", "createWriteStream"],
};
for (const [kind, names] of Object.entries(watched)) {
  for (const owner of [fs, fs.promises]) {
    for (const name of names.filter((one) => owner[one])) {
      const original = owner[name];
      owner[name] = function (file, ...rest) {
        note(kind, file);
        return original.call(this, file, ...rest);
      };
    }
  }
}
modules.syncBuiltinESMExports();
// Newer versions of Node load modules without going through `fs`.
modules.registerHooks?.({
  // TypeScript leaves out a file's ending, or writes .js for .ts, and Node alone finds neither.
  resolve(name, context, next) {
    try {
      return next(name, context);
    } catch (error) {
      if (!name.startsWith(".") || !/\.[cm]?ts$/.test(context.parentURL ?? "")) throw error;
      const endings = [".ts", ".js", "/index.ts", "/index.js"];
      const names = [name.replace(/\.([cm]?)js$/, ".$1ts"), ...endings.map((ending) => name + ending)];
      const isFile = (one) => fs.statSync(new URL(one, context.parentURL), { throwIfNoEntry: false })?.isFile();
      return next(names.find(isFile) ?? name, context);
    }
  },
  load(url, context, next) {
    if (url.startsWith("file:")) note("read", url);
    return next(url, context);
  },
});

// One line is an expression, which may follow declarations. Several lines are a function's body.
function compile({ code, parameters, is_expression }) {
  const build = (body) => new Function(...parameters, "process", body);
  if (is_expression) {
    const expression = build(`return (${code.replace(/;+$/, "")}\n)`);
    return (...given) => {
      const value = expression(...given);
      return typeof value === "function" ? value(...given) : value;
    };
  }
  if (code.includes("\n")) return build(code);
  if (!/^(const|let|var)\s/.test(code)) return build(`return ${code}`);
  const line = code.replace(/;+$/, "");
  for (let at = line.lastIndexOf(";"); at > 0; at = line.lastIndexOf(";", at - 1)) {
    try {
      return build(`${line.slice(0, at)}; return (${line.slice(at + 1)}\n)`);
    } catch {
      // This semicolon is inside a string or a block, or a `return` already follows it.
    }
  }
  return build(line);
}

async function load(source) {
  if (!source.file) {
    const inline = compile(source);
    return (...given) => inline(...given, process);
  }
  const whole = await import(pathToFileURL(source.file));
  const main = whole.default?.default ?? whole.default;
  const found = source.name ? (whole[source.name] ?? main?.[source.name]) : main;
  if (found === undefined) throw new Error(`the file does not export ${source.name ?? "a default"}`);
  if (!source.provider) return typeof found === "function" ? found : () => found;
  const provider = typeof found === "function" ? new found(source.provider) : found;
  if (typeof provider.callApi !== "function") throw new Error("the provider has no callApi method");
  return (...given) => provider.callApi(...given);
}

const loaded = new Map();

async function perform({ source, given }) {
  if (!loaded.has(source)) loaded.set(source, load(JSON.parse(source)));
  const call = await loaded.get(source);
  return given ? call(...given) : null;
}

function answer(id, outcome) {
  const line = JSON.stringify({ id, ...outcome, read: [...touched.read], written: [...touched.written] });
  touched.read.clear();
  touched.written.clear();
  send(`\n${mark}${line}\n`);
}

require("node:readline")
  .createInterface({ input: process.stdin })
  .on("line", async (line) => {
    const job = JSON.parse(line);
    try {
      answer(job.id, { value: await perform(job) });
    } catch (error) {
      answer(job.id, { error: String(error) });
    }
  })
  .on("close", () => process.exit());
