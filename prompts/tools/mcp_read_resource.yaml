description: Read one of this server's resources (documents and data). Without uri, list them.
parameters:
  type: object
  properties:
    uri: {type: string}
