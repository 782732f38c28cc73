/* launch/python.h: the commands that the Python package carries out.
 *
 * They run as `python3 -m relix COMMAND ...`, with the python3 on the PATH or that in RELIX_PYTHON.
 * The package that was built or installed with this program comes before any other. */
#pragma once

#include "launch/command.h"

/* Becomes the Python command, which reads the options itself. Returns only on failure. */
rx_status rx_run_in_python(rx_call *call, rx_error *err);

/* Runs a Python command as a child process, and waits for it. `words` are the command and its
 * arguments, and end with NULL. Its standard output goes to the descriptor `output`, and its
 * progress to standard error. If it fails, `err` has its message, which it has not printed. */
rx_status rx_call_python(const char *const *words, int output, rx_error *err);

/* Turns a workbook or a Parquet file into text: an rx_converter (shards/io/byte_source.h). */
rx_status rx_convert_in_python(const char *path, const char *name, int output, rx_error *err);
