description: >-
  Replace text in a file. `old` must match one place, unless `all` is set.
  Copy it from the file without the line numbers.
parameters:
  type: object
  properties:
    path: {type: string}
    old: {type: string}
    new: {type: string}
    all: {type: boolean}
  required: [path, old, new]
