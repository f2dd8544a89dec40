host_environment = {'G_TEST_SRCDIR': meson.current_source_dir(),
                    'G_TEST_BUILDDIR': meson.current_build_dir()}

# Fixtures are compiled apart from the project's flags, which may name sanitizers of their own.
host_fixtures = [custom_target(
  input: 'allocating.c', output: 'allocating.so',
  command: [find_program('gcc'), '-D_GNU_SOURCE', '-g', '-O1', '-shared', '-fPIC', '@INPUT@',
            '-o', '@OUTPUT@'])]
host_fixtures += custom_target(
  input: 'allocating.c', output: 'rebuilt.so',
  command: [find_program('gcc'), '-D_GNU_SOURCE', '-DREBUILT', '-s', '-O1', '-shared', '-fPIC',
            '@INPUT@', '-o', '@OUTPUT@'])
foreach name : ['gcc', 'clang']
  host_fixtures += custom_target(
    input: 'faulty.c', output: 'faulty-' + name,
    command: [find_program(name), '-g', '-O1', '-w', '-fno-omit-frame-pointer',
              '-fsanitize=address,signed-integer-overflow', '@INPUT@', '-o', '@OUTPUT@'])
endforeach

tally = executable('tally', 'tally.c', dependencies: [prober, oracles])

foreach name : ['files', 'locales', 'lock', 'procfs', 'sanitizer', 'symbols', 'syscalls', 'tally']
  test('host-' + name,
       executable('test_' + name, 'test_' + name + '.c', dependencies: [prober, oracles]),
       protocol: 'tap', env: host_environment, depends: [host_fixtures, tally], timeout: 120)
endforeach

foreach name : ['layers', 'links']
  test(name,
       executable('test_' + name, 'test_' + name + '.c', dependencies: glib,
                  c_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root())),
       protocol: 'tap', suite: 'source')
endforeach

# `build.sh test` preloads it into the tests of the parsers and printers.
shared_module('in_locale', 'in_locale.c', name_prefix: '')

# The parsers' libFuzzer targets: the entry, the sources to instrument, runs, and seeds.
fuzzers = {
  'sequence': ['tests/model', ['model/*.c'], 1000, 'corpus/seeds'],
  'config': ['tests/target', ['model/config/*.c', 'prober/config/*.c'], 5000, 'corpus/seeds/targets'],
  'reply': ['tests/net', ['prober/net/*.c'], 20000, 'tests/host/inputs/reply'],
  'strace': ['tests/host', ['prober/host/strace_lines.c', 'model/baseline.c', 'model/syscalls.c',
                            'oracles/syscalls.c'], 20000, 'tests/host/inputs/strace'],
}
fuzzer = find_program('fuzzer.sh')
foreach name, row : fuzzers
  entry = row[0] / 'fuzz_' + name + '.c'
  # `tally` is relinked whenever one of the libraries changes, so it stands for them.
  program = custom_target(
    output: 'fuzz_' + name, depends: tally, depend_files: meson.project_source_root() / entry,
    command: [fuzzer, 'build', meson.project_build_root(), '@OUTPUT@', entry, row[1]])
  test('fuzz-' + name, fuzzer, suite: 'fuzz', timeout: 120, depends: program,
       args: ['run', program.full_path(), row[2].to_string(), meson.project_source_root() / row[3]])
endforeach

foreach linter : ['format', 'shell', 'tidy']
  test('lint-' + linter, find_program('lint.sh'), args: [linter, meson.project_build_root()],
       suite: 'lint', is_parallel: linter != 'tidy', priority: -10, timeout: 600)
endforeach
