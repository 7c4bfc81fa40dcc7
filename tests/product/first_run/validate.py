"""Prints what a JSON Schema has against a YAML file."""

import json
import sys
from pathlib import Path

from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

schema = json.loads(Path(sys.argv[1]).read_text())
Draft202012Validator.check_schema(schema)
for error in Draft202012Validator(schema).iter_errors(YAML(typ="safe").load(Path(sys.argv[2]))):
    print(f"{error.json_path}: {error.message}")
