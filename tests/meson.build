# Each folder builds GLib test programs and registers them with test(..., protocol: 'tap').
subdir('host')
subdir('model')
subdir('net')
subdir('report')
subdir('sandbox')
subdir('target')
subdir('planted')
subdir('e2e')
