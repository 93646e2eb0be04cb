// One just-bash session on the working directory, which speaks as "mirage-mount sh --json" does.
import { createInterface } from "node:readline";
import { Bash, ReadWriteFs } from "just-bash";

// Its default limits would stop the larger rows.
const limits = [
  "maxCommandCount", "maxLoopIterations", "maxAwkIterations", "maxSedIterations", "maxWorkUnits", "maxLiveBytes",
  "maxInputBytes", "maxOutputSize", "maxStringLength", "maxArrayElements", "maxTraversalWork",
];
const bash = new Bash({
  fs: new ReadWriteFs({ root: process.cwd(), maxFileReadSize: 2 ** 30 }),
  cwd: "/",
  executionLimits: Object.fromEntries(limits.map((name) => [name, Infinity])),
});
for await (const request of createInterface({ input: process.stdin })) {
  const { stdout, stderr } = await bash.exec(JSON.parse(request).command);
  console.log(JSON.stringify({ stdout, stderr }));
}
