"""Prints results as Markdown tables."""


def print_row(*cells: object) -> None:
    formatted_numbers = (
        f"{cell:.2f}" if cell < 10 else f"{cell:.1f}" if cell < 100 else f"{cell:.0f}"
        for cell in cells
        if isinstance(cell, float)
    )
    print(
        "| " + " | ".join(next(formatted_numbers) if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )


def print_table(*headings: str) -> None:
    print()
    print_row(*headings)
    print_row(*["---"] * len(headings))


def format_speedup(factor: float) -> str:
    return f"{factor:.0f}×"
