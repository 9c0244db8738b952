"""Markdown tables, printed a row at a time."""


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(caption: str, *columns: object) -> None:
    print(f"\n{caption}\n")
    row(*columns)
    print("|" + "---|" * len(columns))


def figure(value: float) -> str:
    """Three digits, or more for a large number."""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def ms(value: float) -> str:
    return f"{figure(value)} ms"


def times(ratio: float) -> str:
    return f"**{ratio:.2f}x**"
