description: >-
  Search the tools of the connected MCP servers, which are too many to list here.
  The best matches are added to your tools, and you can call them from your next step on.
parameters:
  type: object
  properties:
    query: {type: string, description: "A tool's name, or a few words on what it should do"}
  required: [query]
