fuzz_sources += files(
  'escape.c',
  'finding_folder.c',
  'finding_json.c',
  'html/checked.c',
  'html/finding.c',
  'html/lanes.c',
  'html/page.c',
  'html/plot.c',
  'html/timeline.c',
  'json_fields.c',
  'known.c',
  'phrases.c',
  'progress.c',
  'results.c',
  'summary.c',
  'summary_json.c',
  'summary_sum.c',
  'terminal.c',
  'test_formats.c',
  'text.c',
)
fuzz_sources += custom_target(input: meson.project_source_root() / 'corpus/known.txt',
                              output: 'known-stamp.h', command: stamp, capture: true)
fuzz_sources += custom_target(input: 'html/report.css', output: 'style-stamp.h', command: stamp,
                              capture: true)

repro_library = static_library('repro', 'repro/commands.c', 'repro/config_copy.c',
                               'repro/request.c', 'repro/script.c', c_args: strict,
                               dependencies: prober)
