description: >-
  Run a command line in a fresh shell in the working folder, with no input.
  Gives its output and exit code; long output is cut and saved to a file.
parameters:
  type: object
  properties:
    command: {type: string}
    timeout: {type: integer, description: "Seconds, default 120"}
    background: {type: boolean, description: "For servers: return at once, output goes to a file"}
    unsandboxed: {type: boolean, description: "Ask the user to run it outside the sandbox (pushing, system installs)"}
  required: [command]
