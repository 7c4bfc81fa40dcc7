"""Prints each person's balance from a CSV file of shared expenses."""

import csv
import sys
from collections import defaultdict

import money


def balances(path: str) -> dict[str, int]:
    """The cents that each person is owed; negative for those who owe."""
    owed: dict[str, int] = defaultdict(int)
    with open(path, newline="", encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            cents = money.parse(row["amount"])
            people = row["shared_by"].split()
            owed[row["payer"]] += cents
            for person, share in zip(people, money.split(cents, len(people)), strict=True):
                owed[person] -= share
    return dict(owed)


if __name__ == "__main__":
    for name, balance in sorted(balances(sys.argv[1]).items()):
        print(name, money.show(balance))
