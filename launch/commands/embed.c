#include "launch/python.h"

const rx_command rx_command_embed = {
    .name = "embed",
    .summary = "Write contextual vectors from a Hugging Face encoder",
    .run = rx_run_in_python,
};
