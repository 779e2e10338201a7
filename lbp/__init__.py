"""Grey pixels to pyramid levels to 4-bit code planes."""
