description: >-
  Start a desktop application and return its window's controls, or its output if no window opens.
  It keeps running.
parameters:
  type: object
  properties:
    command: {type: string, description: A shell line}
  required: [command]
