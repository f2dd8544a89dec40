# The planted-bug module, built against the headers of Debian's nginx-dev.
nginx_source = '/usr/share/nginx/src'
planted_module = []

if import('fs').is_file(nginx_source / 'conf_flags')
  nginx_headers = custom_target('nginx-headers',
                                output: ['ngx_auto_config.h', 'ngx_auto_headers.h'],
                                command: [files('configure.sh'), nginx_source, '@OUTDIR@'])
  nginx_includes = []
  foreach folder : ['core', 'event', 'event/modules', 'os/unix', 'http', 'http/modules', 'http/v2']
    nginx_includes += '-isystem' + nginx_source / 'src' / folder
  endforeach

  # Unoptimized, so that each bug keeps a frame and a line of its own.
  planted_module = shared_module(
    'ngx_planted_module', nginx_headers,
    files('bugs.c', 'content.c', 'deaths.c', 'environment.c', 'exports.c', 'filters.c', 'guided.c',
          'leaks.c', 'lock.c', 'module.c', 'resources.c', 'state.c', 'traffic.c', 'upgrade.c'),
    name_prefix: '', c_args: nginx_includes + ['-g', '-Wno-unused-parameter'],
    override_options: ['optimization=0', 'b_sanitize=none', 'b_coverage=false'])
else
  warning('nginx-dev is not installed, so the planted-bug module is not built')
endif
