description: >-
  Create a file, and its folders, or replace all of one.
  Refused if the file changed since you read it.
parameters:
  type: object
  properties:
    path: {type: string, description: "File name, relative to the folder"}
    content: {type: string}
  required: [path, content]
