/* trainer/report/report.h: every number in a report on finished runs, as one JSON document.
 *
 * Nothing in this folder needs MPI. The Python package, which draws the report, calls it. */
#pragma once

#include "base/options.h"

typedef struct {
    rx_opt_list runs;   /* at least one; the first is the baseline of the comparisons */
    rx_opt_list data;   /* where to look first for the runs' DATA */
    const char *split;  /* "dev" or "test"; NULL for test if there is one, else dev */
    const char *tagger; /* finds the mentions for the runs that do not themselves; or NULL */
    size_t threads;     /* 0 for all cores */
} rx_report_request;

/* Refuses runs that differ in their level or their test set. The caller owns *out, which is NULL
 * on failure. */
rx_status rx_report(json_object **out, const rx_report_request *request, rx_error *err);
