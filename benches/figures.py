"""A measured figure, its goal, and its line in the table."""

from dataclasses import dataclass

HEADING = "| measure | goal | figure | verdict | from |\n| --- | --- | --- | --- | --- |"


@dataclass(frozen=True)
class Figure:
    measure: str
    value: float
    # What it was worked out from.
    source: str = ""
    at_most: float | None = None
    at_least: float | None = None

    @property
    def misses(self) -> bool:
        too_high = self.at_most is not None and self.value > self.at_most
        return too_high or (self.at_least is not None and self.value < self.at_least)

    def __str__(self) -> str:
        bounds = {"at most": self.at_most, "at least": self.at_least}
        goal = ", ".join(f"{words} {bound:g}" for words, bound in bounds.items() if bound is not None)
        verdict = goal and ("misses" if self.misses else "holds")
        return f"| {self.measure} | {goal} | {self.value:.3g} | {verdict} | {self.source} |"


def time_ratio(
    measure: str, ours: float, theirs: float, at_most: float | None = None, at_least: float | None = None
) -> Figure:
    """One time over another, both in seconds."""
    scale, unit = (1, "s") if min(ours, theirs) >= 1 else (1000, "ms")
    source = f"{ours * scale:.2f} {unit} / {theirs * scale:.2f} {unit}"
    return Figure(measure, ours / theirs, source, at_most, at_least)
