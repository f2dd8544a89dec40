fuzz_sources += files('corpus_add.c', 'merge.c')
