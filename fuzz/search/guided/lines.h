/* Line coverage through llvm-cov. The counters are in shared memory from the start, so a killed or
 * crashed process loses none. */
#pragma once

#include "fuzz/search/guided/feedback.h"

/* Writes OUT/coverage/index.html and lcov.info for all that was built with clang. Returns a line
 * for the user, which the caller frees, or NULL if clang built nothing. */
char *lines_report(const Feedback *feedbacks, guint jobs, const char *out);
