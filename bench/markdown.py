"""Prints the benchmarks' tables in the form that the docs hold them."""


def print_table(heading: str, rows: list[list[str]]) -> None:
    print(f"| {heading} |\n|{' --- |' * len(heading.split(' | '))}")
    for row in rows:
        print(f"| {' | '.join(row)} |")
    print()
