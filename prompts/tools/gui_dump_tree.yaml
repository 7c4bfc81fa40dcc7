description: >-
  Show an application's controls, one a line: id, role, name, value, states.
  An id lasts as long as its control.
parameters:
  type: object
  properties:
    app: {type: string, description: "Name, or part of a title. Default: the one last used"}
    expand: {type: integer, description: "Id of a menu, list, long text or cut part to show in full"}
    find: {type: string, description: "Search all controls, closed menus and far rows included"}
