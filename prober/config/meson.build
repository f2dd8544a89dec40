prober_sources += files('budgets.c', 'edits.c', 'hints.c', 'lexer.c', 'locations.c', 'names.c',
                        'parse.c', 'passes.c', 'samples.c', 'site.c', 'stock.c', 'tree.c',
                        'values.c', 'variables.c')
prober_sources += custom_target(input: 'stock.txt', output: 'stock-stamp.h', command: stamp,
                                capture: true)
