// Uses the demo page and the wrapper in headless Chromium, and prints what it saw.
//     node browser.mjs TOOLCHAINS CHROMIUM NAME      in the export's folder, with photo.png and camera.y4m
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

const [toolchains, executablePath, name] = process.argv.slice(2);
const { chromium } = createRequire(`${toolchains}/`)("playwright-core");
const args = [
  "--disable-gpu",
  "--use-fake-ui-for-media-stream",
  "--use-fake-device-for-media-stream",
  `--use-file-for-fake-video-capture=${resolve("camera.y4m")}`,
];
const browser = await chromium.launch({ executablePath, args, timeout: 120000 });
const page = await browser.newPage({ viewport: { width: 900, height: 1000 } });
page.setDefaultTimeout(120000);
const seen = { errors: [], requests: [] };
page.on("pageerror", (error) => seen.errors.push(error.message));
page.on("request", (request) => seen.requests.push(request.url()));

async function outcome(action, step) {
  await page.evaluate(() => (document.querySelector("#status").textContent = ""));
  await action();
  await page.waitForSelector("#status:not(:empty)");
  seen[step] = await page.evaluate(() => ({
    status: document.querySelector("#status").textContent,
    rows: [...document.querySelectorAll("table:not([hidden]) tbody tr")].map((row) =>
      [...row.cells].map((cell) => cell.textContent),
    ),
  }));
}

async function drop(bytes) {
  const dataTransfer = await page.evaluateHandle((text) => {
    const files = new DataTransfer();
    files.items.add(new File([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))], "<b>dropped"));
    return files;
  }, bytes.toString("base64"));
  await page.dispatchEvent("#stage", "drop", { dataTransfer });
}

await page.goto(pathToFileURL(`${name}.html`).href);
await page.waitForSelector("#camera:enabled");
seen.introduction = await page.textContent("p");
await outcome(() => page.click("#camera"), "camera");
await outcome(() => drop(Buffer.from("not a picture")), "text");
seen.button = await page.textContent("#camera");
await outcome(() => page.setInputFiles("#file", "large.png"), "large");
await outcome(() => page.setInputFiles("#file", "photo.png"), "chosen");
await outcome(() => drop(readFileSync("photo.png")), "dropped");
await page.screenshot({ path: "page.png" });
seen.requests = seen.requests.filter((url) => !/^(data|blob):/.test(url));
page.removeAllListeners("request");

const types = { [`/${name}.mjs`]: "text/javascript", [`/${name}.wasm`]: "application/wasm", "/photo.png": "image/png" };
const server = createServer(({ url }, response) => {
  response.writeHead(200, { "content-type": types[url] ?? "text/html" }).end(types[url] ? readFileSync(`.${url}`) : "");
});
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
await page.goto(`http://127.0.0.1:${server.address().port}/`);
seen.wrapper = await page.evaluate(async (module) => {
  const photo = await createImageBitmap(await (await fetch("photo.png")).blob());
  const context = new OffscreenCanvas(photo.width, photo.height).getContext("2d");
  context.drawImage(photo, 0, 0);
  const detector = await (await import(module)).load();
  return detector.detect(context.getImageData(0, 0, photo.width, photo.height));
}, `/${name}.mjs`);

await browser.close();
server.close();
console.log(JSON.stringify(seen));
