description: Click a control, by id or by name, and return what changed.
parameters:
  type: object
  properties:
    app: {type: string, description: "Name, or part of a title. Default: the one last used"}
    id: {type: integer}
    name: {type: string}
    role: {type: string, description: If several have the name}
    nth: {type: integer, description: From 1}
