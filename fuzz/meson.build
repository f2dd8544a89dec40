fuzz_sources = []
subdir('cli')
subdir('commands')
subdir('engine')
subdir('guided')
subdir('race')
subdir('report')

fuzz_library = static_library('fuzz', fuzz_sources, c_args: strict + embed_args,
                              dependencies: [oracles, prober])
fuzz = declare_dependency(link_with: fuzz_library, dependencies: [oracles, prober])
fuzz_main = files('main.c')
