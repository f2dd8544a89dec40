fuzz_sources += files(
  'aim.c',
  'harm.c',
  'heats.c',
  'plot.c',
  'race_file.c',
  'race_points.c',
  'table.c',
  'windows.c',
)
