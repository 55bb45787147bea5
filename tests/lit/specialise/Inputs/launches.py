"""Prints a launch file for kernels.ll. Each argument is a kernel with its numbers, such as window:3,40,7.

`divide` takes its size and whether it has `extra`; `rows` its width and,
to copy within one array, how many bytes on.
"""

import json
import sys

arrays = {"in": {"type": "i32", "length": 4096, "fill": "random"}}
launches = []
for index, word in enumerate(sys.argv[1:]):
    kernel, text = word.split(":")
    numbers, out = [int(number) for number in text.split(",")], f"out{index}"
    arrays[out] = arrays["in"]
    arguments = [{"array": "in"}, {"array": out}, *({"i32": number} for number in numbers)]
    if kernel == "divide":
        extra = {"array": "in"} if numbers[1] else {"u64": 0}
        arguments[2:] = [{"struct": [{"u8": 9}, {"i32": numbers[0]}, extra]}]
    if kernel == "rows" and numbers[1:]:
        arguments = [{"array": out}, {"array": out, "offset": numbers[1]}, arguments[2]]
    threads = 1 if kernel == "rows" and numbers[1:] == [4] else 32
    launches.append({"kernel": kernel, "grid": [1], "block": [threads], "arguments": arguments})
print(json.dumps({"format": 1, "arrays": arrays, "launches": launches}))
