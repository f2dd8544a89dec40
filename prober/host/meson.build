prober_sources += files('files.c', 'json_file.c')
