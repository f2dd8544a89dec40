fuzz_sources += files(
  'corpus_add.c',
  'doctor.c',
  'generate.c',
  'inputs.c',
  'merge.c',
  'replay.c',
  'run.c',
  'sandbox.c',
  'shrink.c',
  'syscalls.c',
)
