prober_sources += files()
