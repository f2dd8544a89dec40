test('target', executable('test_target', 'test_target.c', dependencies: prober),
     protocol: 'tap', timeout: 120)
