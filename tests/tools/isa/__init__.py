"""What PTX instructions compute, written from the PTX ISA in exact arithmetic.

Nothing here comes from the emulator, which instructions.py holds to it. Each topic's `forms` yields
instruction forms with their operands and the results that the ISA allows.
"""
