"""What the random generators share: a function's text, with variables in allocas."""

import random


class Body:
    def __init__(self, rng: random.Random, variables: int) -> None:
        self.rng = rng
        self.variables = variables
        self.lines: list[str] = []

    def value(self, text: str) -> str:
        self.lines.append(f"  %t{len(self.lines)} = {text}")
        return f"%t{len(self.lines) - 1}"

    def effect(self, text: str) -> None:
        self.lines.append(f"  {text}")

    def variable(self) -> str:
        return f"%v{self.rng.randrange(self.variables)}"

    def read(self) -> str:
        return self.value(f"load i32, ptr {self.variable()}")
