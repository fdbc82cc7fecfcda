"""Markdown tables."""

import dataclasses


def number(value):
    """Three significant digits, or all that stand before the point."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def times(ratio):
    return f"{ratio:.2f}×"


def percent(fraction):
    return f"{100 * fraction:.1f} %"


@dataclasses.dataclass
class Table:
    title: str
    note: str
    columns: list[str]
    rows: list[list] = dataclasses.field(default_factory=list)

    def add(self, *cells):
        self.rows.append(list(cells))

    @staticmethod
    def _text(cell):
        if isinstance(cell, float):
            return number(cell)
        return "" if cell is None else str(cell)

    def __str__(self):
        rows = [self.columns, *([self._text(cell) for cell in row] for row in self.rows)]
        widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        lines = ("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
        return "\n".join([f"## {self.title}", "", self.note, "", *lines, ""])
