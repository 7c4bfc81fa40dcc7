description: >-
  Hand subtasks to the crew, and wait until all have ended. Those not ordered by `after` run at the same time.
  Returns each one's own report, and the files that really changed.
parameters:
  type: object
  properties:
    subtasks:
      type: array
      items:
        type: object
        properties:
          id: {type: string, description: "Letters, digits, _ and -; never used before in this run"}
          role: {type: string}
          brief: {type: string}
          after: {type: array, items: {type: string}, description: "Ids that must succeed first"}
          check: {type: string, description: "A shell command that must exit 0 before its work is accepted"}
        required: [id, role, brief]
  required: [subtasks]
