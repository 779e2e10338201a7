"""Write a model for another platform. Each target is a folder here, whose `render(job)` returns a Bundle."""

# A target's name, which is also its folder's, and what it writes.
TARGETS = {
    "c": "C99 for microcontrollers",
    "verilog": "a streaming core for FPGAs",
    "wasm": "a WebAssembly module for browsers and Node, with a demo page",
    "micropython": "the source of a native MicroPython module",
}
