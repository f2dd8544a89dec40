fuzz_sources += files(
  'corpus_add.c',
  'doctor.c',
  'generate.c',
  'inputs.c',
  'merge.c',
  'race.c',
  'replay.c',
  'run.c',
  'sandbox.c',
  'shrink.c',
  'syscalls.c',
)
fuzz_sources += files('cflags.c', 'corpus_minimize.c', 'fuzz.c')
