import subprocess
import sys
import unittest

import tab


class Balances(unittest.TestCase):
    def test_no_cent_is_lost(self) -> None:
        self.assertEqual(sum(tab.balances("trip.csv").values()), 0)

    def test_each_balance(self) -> None:
        self.assertEqual(tab.balances("trip.csv"), {"north": 4537, "south": -4211, "west": -326})


class CommandLine(unittest.TestCase):
    def test_ends_with_who_pays_whom(self) -> None:
        output = subprocess.check_output([sys.executable, "tab.py", "trip.csv"], text=True)
        self.assertCountEqual(output.splitlines()[3:], ["south pays north 42.11", "west pays north 3.26"])
