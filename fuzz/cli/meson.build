fuzz_sources += files()
