// Calls the export that its argument names, and prints the result as JSON.
const { module, name, args } = JSON.parse(process.argv[2]);

try {
  const result = await (await import(`./${module}`))[name](...args);
  // Dawn keeps a process alive.
  process.stdout.write(`${JSON.stringify(result)}\n`, () => process.exit(0));
} catch (error) {
  // Left uncaught, it would be shown under a whole line of minified code.
  console.error(error);
  process.exit(1);
}
