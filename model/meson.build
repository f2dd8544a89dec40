model_sources = files(
  'arguments.c',
  'error.c',
  'help.c',
  'kinds.c',
  'parse.c',
  'parse_step.c',
  'print.c',
  'sequence.c',
  'state.c',
  'step.c',
  'suggest.c',
  'surface.c',
  'text.c',
)

model = declare_dependency(
  link_with: static_library('model', model_sources, include_directories: root, c_args: strict,
                            dependencies: [glib, libm]),
  include_directories: root, dependencies: [glib, libm])
