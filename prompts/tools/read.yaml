description: >-
  Read a text file with line numbers, look at a picture, or list a folder.
  Shows up to 1000 lines; use offset and limit for the rest.
parameters:
  type: object
  properties:
    path: {type: string}
    offset: {type: integer, description: "First line, from 1"}
    limit: {type: integer, description: Number of lines}
  required: [path]
