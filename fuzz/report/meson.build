fuzz_sources += files(
  'escape.c',
  'finding_folder.c',
  'finding_json.c',
  'json_fields.c',
  'known.c',
  'phrases.c',
  'progress.c',
  'repro.c',
  'results.c',
  'summary.c',
  'summary_json.c',
  'terminal.c',
  'test_formats.c',
  'text.c',
)
fuzz_sources += custom_target(input: meson.project_source_root() / 'corpus/known.txt',
                              output: 'known-stamp.h', command: stamp, capture: true)
