model_sources = files(
  'error.c',
  'suggest.c',
)

model = declare_dependency(
  link_with: static_library('model', model_sources, include_directories: root, c_args: strict,
                            dependencies: [glib, libm]),
  include_directories: root, dependencies: [glib, libm])
