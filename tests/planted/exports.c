/* The symbols that load_module looks for. nginx's own build generates them instead. */
#include "planted.h"

ngx_module_t *ngx_modules[] = {&ngx_planted_module, NULL};
char *ngx_module_names[] = {"ngx_planted_module", NULL};
/* Where an HTTP_FILTER goes: it sees bodies after they are read, and before they are compressed. */
char *ngx_module_order[] = {"ngx_planted_module", "ngx_http_copy_filter_module", NULL};
