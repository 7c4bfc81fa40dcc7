description: List the open applications and their windows.
parameters:
  type: object
  properties:
    app: {type: string, description: Only this one}
