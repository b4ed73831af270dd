// Measures the case that its argument asks for, and prints the times as JSON.
import { measure } from "./measure.mjs";

console.log(JSON.stringify(await measure(JSON.parse(process.argv[2]))));
