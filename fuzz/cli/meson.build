fuzz_sources += files(
  'command_table.c',
  'flag_table.c',
  'help.c',
  'parse.c',
  'values.c',
)
