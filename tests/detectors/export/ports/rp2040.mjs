// Runs firmware on the rp2040js emulator.
//     node rp2040.mjs TOOLCHAINS FIRMWARE.elf INPUT          a program linked with bare/libc.c
//     node rp2040.mjs TOOLCHAINS FIRMWARE.elf INPUT FRAMES   the Pico SDK example, with INPUT on its UART
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const [toolchains, firmware, inputFile, frames] = process.argv.slice(2);
const { Simulator } = createRequire(`${toolchains}/`)("rp2040js");
const FLASH = 0x10000000, SDK_VECTORS = FLASH + 0x100, RAM_END = 0x20042000, NANOSECONDS_A_CYCLE = 8;
const MOST_CYCLES = 2e10;

const { rp2040: chip, clock } = new Simulator();
const { core } = chip, { registers } = core;
const input = readFileSync(inputFile), output = [];
let position = 0, finished = false;

const quiet = () => {};
const fail = (part, message) => {
  throw new Error(`${part}: ${message}`);
};
chip.logger = { debug: quiet, info: quiet, warn: frames ? quiet : fail, error: fail };

function loadElf(elf) {
  for (let i = 0; i < elf.readUInt16LE(44); i++) {
    const field = (index) => elf.readUInt32LE(elf.readUInt32LE(28) + 32 * i + 4 * index);
    const [type, offset, , address, size] = [0, 1, 2, 3, 4].map(field);
    const memory = address >>> 28 === FLASH >>> 28 ? chip.flash : chip.sram;
    if (type === 1) memory.set(elf.subarray(offset, offset + size), address & 0xffffff);
  }
  return elf.readUInt32LE(24);
}

// Linux's calls, as bare/libc.c makes them.
function systemCall() {
  const [code, address, size, call] = registers, READ = 63, WRITE = 64;
  let done = 0;
  if (call === READ)
    for (; done < size && position < input.length; done++) chip.writeUint8(address + done, input[position++]);
  else if (call === WRITE) for (; done < size; done++) output.push(chip.readUint8(address + done));
  else [process.exitCode, finished] = [code, true];
  registers[0] = done;
}

// The emulator has no boot ROM. The SDK looks routines up in it by two letters, and each gets a breakpoint.
function standInForRom() {
  const LOOKUP = 0x100, BKPT_AND_RETURN = 0x4770be00, names = ["look up"];
  const copy = ([to, from, size]) => {
    for (let i = 0; i < size; i++) chip.writeUint8(to + i, chip.readUint8(from + i));
  };
  const fill = ([to, byte, size]) => {
    for (let i = 0; i < size; i++) chip.writeUint8(to + i, byte & 255);
  };
  const routines = {
    "look up": ([, code]) => {
      registers[0] = (LOOKUP + 4 * names.length) | 1;
      names.push(String.fromCharCode(code & 255, code >> 8));
    },
    MC: copy, C4: copy, MS: fill, S4: fill,
    L3: ([value]) => (registers[0] = Math.clz32(value)),
  };
  chip.bootrom.fill(BKPT_AND_RETURN, LOOKUP / 4);
  chip.bootrom[0x10 / 4] = 3 << 24; // the version
  chip.bootrom[0x18 / 4] = LOOKUP + 1;
  chip.onBreak = () => {
    const routine = routines[names[(core.PC - 2 - LOOKUP) / 4]];
    routine ? routine(registers) : fail("breakpoint", `at ${core.PC.toString(16)}, after: ${Buffer.from(output)}`);
  };
}

const entry = loadElf(readFileSync(firmware));
const [uart] = chip.uart;
let prompts = 0;
if (frames) {
  standInForRom();
  core.VTOR = SDK_VECTORS;
  core.reset();
  uart.onByte = (byte) => {
    output.push(byte);
    if (Buffer.from(output.slice(-7)).toString() === "ready\r\n") finished = ++prompts > Number(frames);
  };
} else {
  chip.onBreak = systemCall;
  [core.SP, core.PC] = [RAM_END, entry & ~1];
}

while (!finished) {
  if (core.cycles > MOST_CYCLES) fail("firmware", "does not end");
  if (prompts && position < input.length && !uart.rxFIFO.full) uart.feedByte(input[position++]);
  if (!frames) core.executeInstruction();
  else clock.tick(core.waiting ? clock.nanosToNextAlarm : core.executeInstruction() * NANOSECONDS_A_CYCLE);
}
process.stdout.write(Buffer.from(output));
