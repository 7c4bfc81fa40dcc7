description: Press keys in an application, and return what changed.
parameters:
  type: object
  properties:
    keys: {type: string, description: "Like Enter or ctrl+s"}
    app: {type: string, description: "Default: the one last used"}
  required: [keys]
