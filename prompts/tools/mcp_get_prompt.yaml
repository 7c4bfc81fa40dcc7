description: Get one of this server's prompts (ready-made instructions). Without name, list them.
parameters:
  type: object
  properties:
    name: {type: string}
    arguments: {type: object, additionalProperties: {type: string}}
