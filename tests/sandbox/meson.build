sandbox_support = files('support.c')

foreach name : ['files', 'isolation', 'lifetime', 'links', 'rules', 'command']
  program = executable('test-sandbox-' + name, name + '.c', sandbox_support, dependencies: prober)
  foreach who, arguments : {'root': ['--as-root'], 'user': []}
    test('sandbox-@0@-@1@'.format(name, who), program, args: arguments, protocol: 'tap',
         env: {'NGXFUZZ': ngxfuzz.full_path()}, depends: ngxfuzz, timeout: 120)
  endforeach
endforeach

benchmark('sandbox', executable('bench-sandbox', 'bench.c', sandbox_support, dependencies: prober),
          protocol: 'tap', timeout: 120)
