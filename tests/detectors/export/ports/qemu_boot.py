# Gives MicroPython's QEMU port what a board has: a floating-point unit that is on, since GCC uses its
# registers, and a disk. On this one, every bitspot_*.mpy has the bytes of MODULE.
import io
import sys

import machine
import vfs


class Disk:
    def mount(self, *options):
        pass

    def stat(self, path):
        if not (path.startswith("/bitspot_") and path.endswith(".mpy")):
            raise OSError(2)
        return (0x8000,) + (0,) * 9

    def open(self, path, mode):
        return io.BytesIO(MODULE)  # noqa: F821


machine.mem32[0xE000ED88] = 0xF00000
vfs.mount(Disk(), "/disk")
sys.path.insert(0, "/disk")
