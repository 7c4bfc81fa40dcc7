description: Replace a field's value with text, and return what changed. A field has the name of its label.
parameters:
  type: object
  properties:
    text: {type: string}
    app: {type: string, description: "Default: the one last used"}
    id: {type: integer}
    name: {type: string, description: "With no id or name, the focused control"}
    role: {type: string}
    nth: {type: integer, description: From 1}
  required: [text]
