description: >-
  Find lines that match a regular expression, as path:line:text. With no pattern, list files.
  Skips ignored files. Shows the first 100 matches.
parameters:
  type: object
  properties:
    pattern: {type: string, description: "Start with (?i) to ignore case"}
    glob: {type: string, description: "Only such files, like *.py"}
    path: {type: string, description: "A folder or file; default: the working folder"}
