#include "trainer/report/report.h"
#include "python/binding.h"

relix_status relix_report(relix_answers *out, const char **paths, size_t n_runs, size_t n_data,
                          const char *split, const char *tagger, size_t threads, relix_error *error)
{
    rx_report_request request = {{paths, n_runs}, {paths + n_runs, n_data}, split, tagger, threads};
    json_object *report;
    rx_error err;
    rx_status s = rx_report(&report, &request, &err);
    const char *text = report ? rx_json_line(report) : NULL;
    *out = (relix_answers){.text = text ? strdup(text) : NULL, .size = text ? strlen(text) : 0};
    if (s == RX_OK && !out->text) s = RX_NO_MEMORY(&err, "the report");
    json_object_put(report);
    return rx_publish(s, &err, error);
}
