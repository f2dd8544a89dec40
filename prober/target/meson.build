prober_sources += files('options.c', 'options_load.c', 'options_print.c')
