sandbox_support = files('support.c')

foreach name : ['files', 'isolation', 'lifetime', 'links', 'rules']
  program = executable('test-sandbox-' + name, name + '.c', sandbox_support, dependencies: prober)
  test('sandbox-' + name + '-root', program, args: '--as-root', protocol: 'tap', timeout: 120)
  test('sandbox-' + name + '-user', program, protocol: 'tap', timeout: 120)
endforeach

benchmark('sandbox', executable('bench-sandbox', 'bench.c', sandbox_support, dependencies: prober),
          args: '--as-root', timeout: 120)
