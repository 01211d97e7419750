// Writes a step's metrics to one entry of the log, and leaves the others.
#include "passes/descent/metrics.glsl"
uniform int entry;

void run(int fragment) {
    is_written = fragment == entry;
    result[0] = sum_metrics(0, is_written);
}
