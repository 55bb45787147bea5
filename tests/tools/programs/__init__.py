"""Seeded random programs of scalar and vector IR, with no undefined behaviour and no poison in a result.

A program is a list of steps. A recipe writes one step, and makes it defined for any operands, so a
step can give way to an input without harm to the others. That is all that shrinking needs.
"""
