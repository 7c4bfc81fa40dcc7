#!/usr/bin/env bash
# Installs what the tests of flows and pixels need beyond a desktop.
set -euo pipefail
# shellcheck source=scripts/packages.sh
. "$(dirname "$0")/../packages.sh"

# OCR in two languages, a toolkit with no accessibility, a person's hands, a writer of workbooks, a canvas.
apt_install tesseract-ocr tesseract-ocr-eng tesseract-ocr-deu python3-tk xdotool python3-openpyxl python3-gi-cairo
