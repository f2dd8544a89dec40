fuzz_sources = []
subdir('cli')
subdir('commands')
subdir('engine')
subdir('report')

fuzz = declare_dependency(
  link_with: static_library('fuzz', fuzz_sources, c_args: strict + embed_args,
                            dependencies: [oracles, prober]),
  dependencies: [oracles, prober])
