agent = shared_module('ngxfuzz-agent', files('files.c'), name_prefix: '',
                      include_directories: root, gnu_symbol_visibility: 'hidden',
                      c_args: strict + ['-U_FILE_OFFSET_BITS', '-U_FORTIFY_SOURCE'])
