// replay_plugin.mjs PLUGIN: call OpenCode's recorded callbacks, given on stdin, and print what came of each.
import { readFileSync } from "node:fs";

const source = readFileSync(process.argv[2]).toString("base64");
const { Oxwatch } = await import(`data:text/javascript;base64,${source}`);
const [load, ...calls] = JSON.parse(readFileSync(0));
const plugin = await Oxwatch(load.arguments[0]);
for (const call of calls) {
  const thrown = await plugin[call.hook](...call.arguments).catch((error) => error.message);
  console.log(JSON.stringify({ thrown, arguments: call.arguments }));
}
