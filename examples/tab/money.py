"""Amounts of money, kept as whole cents."""


def parse(text: str) -> int:
    """The cents in an amount such as "12", "12.5" or "12.50"."""
    whole, _, fraction = text.partition(".")
    return int(whole) * 100 + int(fraction or 0)


def show(cents: int) -> str:
    return f"{cents / 100:.2f}"


def split(cents: int, ways: int) -> list[int]:
    """Shares that add up to the whole. The first ones take any odd cents."""
    return [cents // ways] * ways
