// Runs one peer in a process of its own, as Perdure has.
const [name, url] = process.argv.slice(2);
const runTask = await (await import(`./${name}.js`)).open(url);

process.on("message", async ({ tasks, steps }) => {
  await Promise.all(Array.from({ length: tasks }, () => runTask(steps)));
  process.send("done");
});
process.send("ready");
