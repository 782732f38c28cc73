/* launch/python.h: the commands that the Python package carries out. */
#pragma once

#include "launch/command.h"

/* Becomes `python3 -m relix COMMAND ...`, with the python3 on the PATH or that in RELIX_PYTHON, so
 * it returns only on failure. The package that was built or installed with this command comes
 * before any other, and reads the options itself. */
rx_status rx_run_in_python(rx_call *call, rx_error *err);
