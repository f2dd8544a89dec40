oracle_sources = files(
  'syscalls.c',
  'table.c',
  'verdict.c',
)

oracles = declare_dependency(
  link_with: static_library('oracles', oracle_sources, c_args: strict, dependencies: model),
  dependencies: model)
