version: 1
app: contract_win32
steps:
  - {action: input, name: Name, text: "{{name}}"}
  - {action: input, name: Password, text: "{{secret:PIN}}"}
  - {action: input, name: Notes, text: "{{notes}}"}
  - {action: input, name: Agree, text: "{{agree}}"}
  - {action: select, name: Colour, text: "{{colour}}"}
  - {action: select, name: "{{size}}"}
  - {action: input, name: Level, text: "{{level}}"}
  - {action: click, name: Save, role: button}
  - {action: wait_until, name: "Status: saved", changed: true}
