#include "launch/python.h"

const rx_command rx_command_report = {
    .name = "report",
    .summary = "Write a page of tables and plots about finished runs",
    .run = rx_run_in_python,
};
