prober_sources += files(
  'background.c',
  'drain.c',
  'exchanges.c',
  'helpers.c',
  'observe.c',
  'reopen.c',
  'session.c',
  'signals.c',
  'surroundings.c',
  'trace.c',
  'upgrade.c',
  'waiting.c',
)
