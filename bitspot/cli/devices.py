"""`bitspot devices`."""

from bitspot.cli.console import results


def devices() -> None:
    """List the CPU's SIMD path and the OpenCL devices, and say why a device is unusable."""
    from bitspot.ga.backends import choose_backend
    from bitspot.lbp.simd import simd_path
    from bitspot.lbp.threads import thread_count
    from bitspot.opencl.devices import FIX, device_problem, list_devices

    results.print(f"cpu: {simd_path()} SIMD path, {thread_count(None)} threads")
    try:
        found = list_devices()
    except OSError as error:
        found = []
        results.print(f"opencl: {error}")
    for device in found:
        problem = device_problem(device)
        kind = "CPU" if device.is_cpu else "GPU"
        results.print(
            f"opencl {device.number}: {device.name} ({device.platform}), {kind}, "
            f"{device.compute_units} compute units, {device.memory_bytes / 2**30:.1f} GiB: "
            + (f"unusable: {problem}" if problem else "works")
        )
    if found and all(map(device_problem, found)):
        results.print(FIX)
    results.print(f"--backend auto uses: {choose_backend('auto').name}")
