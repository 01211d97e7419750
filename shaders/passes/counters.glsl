// All that changes from one step to the next, in one uniform.
uniform uvec4 counters;

uint get_step_count() { return counters.x; }
uint get_epoch() { return counters.y; }
int get_batch_start() { return int(counters.z); }   // the position in the epoch of the batch's first row
int get_window_start() { return int(counters.w); }  // that of the first row that is on the GPU
