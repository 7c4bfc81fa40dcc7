"""A Qt 5 table and list. Usage: rows_qt.py OUTPUT

Remove takes the current row out of the one that was last used, and appends its text to OUTPUT.
"""

import sys

from PyQt5 import QtWidgets as Qt

app = Qt.QApplication(["Rows"])
table = Qt.QTableWidget(4, 2)
for row, name in enumerate(["Ada", "Ben", "Cem", "Dee"]):
    table.setItem(row, 0, Qt.QTableWidgetItem(name))
    table.setItem(row, 1, Qt.QTableWidgetItem("open"))
colours = Qt.QListWidget()
colours.addItems(["Red", "Green", "Blue"])
table.currentCellChanged.connect(lambda *_: colours.setCurrentRow(-1))


def remove() -> None:
    if colours.currentRow() >= 0:
        text = colours.takeItem(colours.currentRow()).text()
    else:
        text = " ".join(table.item(table.currentRow(), column).text() for column in range(2))
        table.removeRow(table.currentRow())
    with open(sys.argv[1], "a", encoding="utf-8") as file:
        print(text, file=file)


window = Qt.QWidget(windowTitle="Rows")
layout = Qt.QVBoxLayout(window)
for widget in [table, colours, Qt.QPushButton("Remove", clicked=remove)]:
    layout.addWidget(widget)
window.show()
app.exec()
