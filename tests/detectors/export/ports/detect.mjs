// Prints the boxes for a JSON list of frames, as [module, file of pixels, width, height].
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const detectors = new Map(), results = [];
for (const [module, file, width, height] of JSON.parse(readFileSync(process.argv[2]))) {
  if (!detectors.has(module)) detectors.set(module, await (await import(pathToFileURL(module))).load());
  const detector = detectors.get(module);
  const boxes = detector.detect({ data: readFileSync(file), width, height });
  results.push(boxes.map((b) => [b.x, b.y, b.width, b.height, b.score, detector.labels.indexOf(b.label), b.confidence]));
}
console.log(JSON.stringify(results));
