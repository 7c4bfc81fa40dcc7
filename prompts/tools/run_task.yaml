description: >-
  Hand a whole task to a crew of agents that edit files, run commands and operate applications in the server's folder.
  It can take many minutes. Returns their report, the changed files and whether checks verified the work.
parameters:
  type: object
  properties:
    task: {type: string, description: "In plain words. The crew sees nothing else of your conversation"}
    check: {type: array, items: {type: string}, description: Commands that must exit 0 at the end}
    agent: {type: string, description: "Default planner; coder or gui-operator for a small task"}
    max_steps: {type: integer, description: For each agent}
    timeout: {type: string, description: Like 30m}
  required: [task]
