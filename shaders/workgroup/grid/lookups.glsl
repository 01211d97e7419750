// Saves what a grid's gradient is scattered from: for each row of the batch its input, then the
// gradient in the grid's output. The largest of those gradients sets the fixed-point scale.
layout(std430) restrict writeonly buffer Lookups { vec4 lookups[]; };
layout(std430) restrict buffer Peaks { uint peaks[]; };  // the steps alternate between two
shared uint workgroup_peak;
uint peak = 0u;  // the bits of a magnitude, which order as the floats do, with NaN last

void save_lookup(int row, int group, vec4 x, vec4 gradient) {
    if (group == 0) lookups[row * {{ 1 + lookup_groups }}] = x;
    lookups[row * {{ 1 + lookup_groups }} + 1 + group] = gradient;
    uvec4 bits = floatBitsToUint(gradient) & 0x7fffffffu;
    peak = max(max(peak, max(bits.x, bits.y)), max(bits.z, bits.w));
}

void publish_peak() {
    if (invocation == 0) workgroup_peak = 0u;
    barrier();
    atomicMax(workgroup_peak, peak);
    barrier();
    if (invocation == 0) atomicMax(peaks[get_step_count() & 1u], workgroup_peak);
}
