import unittest

from tip import tip


class Tip(unittest.TestCase):
    def test_is_a_percentage_of_the_bill(self) -> None:
        self.assertEqual(tip(2000, 15), 300)
        self.assertEqual(tip(4500, 10), 450)
        self.assertEqual(tip(4500, 0), 0)
