/* A trial judges one sequence in full: its own run, its twins, and the repetition of what grew. */
#pragma once

#include "fuzz/exec/runner.h"

/* Returns the result, which lasts until the runner is used again. */
const RunResult *trial_run(Runner *runner, const Trial *trial, const Sequence *sequence);

/* twins.c and leak_select.c: these add to the result of the run in RUN_MAIN. */
void trial_compare_twins(Runner *runner, const Trial *trial, const Sequence *sequence);
void trial_check_leaks(Runner *runner, const Trial *trial, const Sequence *sequence);
/* Whether the trial cares about this oracle's verdict. */
bool trial_wants(const Trial *trial, OracleId oracle);
/* Whether any failure of the result is neither known nor already found. */
bool run_result_has_new_failure(const PreparedTarget *prepared, const RunResult *result);
