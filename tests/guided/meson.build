executable('unguided', 'unguided.c', dependencies: fuzz)
