host_environment = {'G_TEST_SRCDIR': meson.current_source_dir(),
                    'G_TEST_BUILDDIR': meson.current_build_dir()}

# Fixtures are compiled apart from the project's flags, which may name sanitizers of their own.
host_fixtures = [custom_target(
  input: 'allocating.c', output: 'allocating.so',
  command: [find_program('gcc'), '-D_GNU_SOURCE', '-g', '-O1', '-shared', '-fPIC', '@INPUT@',
            '-o', '@OUTPUT@'])]
foreach name : ['gcc', 'clang']
  host_fixtures += custom_target(
    input: 'faulty.c', output: 'faulty-' + name,
    command: [find_program(name), '-g', '-O1', '-w', '-fno-omit-frame-pointer',
              '-fsanitize=address,signed-integer-overflow', '@INPUT@', '-o', '@OUTPUT@'])
endforeach

foreach name : ['files', 'locales', 'sanitizer', 'symbols', 'syscalls']
  test('host-' + name,
       executable('test_' + name, 'test_' + name + '.c', dependencies: [prober, oracles]),
       protocol: 'tap', env: host_environment, depends: host_fixtures, timeout: 120)
endforeach

executable('tally', 'tally.c', dependencies: prober)

foreach linter : ['format', 'shell', 'tidy']
  test('lint-' + linter, find_program('lint.sh'), args: [linter, meson.project_build_root()],
       suite: 'lint', is_parallel: linter != 'tidy', priority: -10, timeout: 600)
endforeach
