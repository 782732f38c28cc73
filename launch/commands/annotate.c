#include "launch/python.h"

const rx_command rx_command_annotate = {
    .name = "annotate",
    .summary = "Add tags, entity types and dependency heads with spaCy",
    .run = rx_run_in_python,
};
