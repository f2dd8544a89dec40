/* Changes to one part of a request. Each copies the text that it is given. */
#pragma once

#include "model/step.h"

bool request_has_body(const Request *request);
void request_set_method(Request *request, const char *method);
/* Gives it a made-up body of this length, or none for -1. */
void request_set_length(Request *request, gint64 length);
/* The request keeps its query, unless `path` has one. */
void request_set_path(Request *request, const char *path);
/* Adds "name=value" to the request's query. */
void request_add_argument(Request *request, const char *argument);
/* Adds "Name: value", unless a header of that name is there. */
void request_add_header(Request *request, const char *header);
/* Has a built-in upstream answer it with this many bytes. */
void request_ask_for_size(Request *request, guint size);
