// What the fused plan's draws store of each row. A buffer holds partition 0 of all rows, then
// partition 1, and so on. A partition has a slot in each of the buffer's attachments.
uniform Buffer stored0, stored1;
uniform int partition_stride;
int stored_row;  // counted across all replicas

#define SLOT(from, attachments, slot) FETCH(from, uint(slot) % attachments, int(uint(slot) / attachments) * partition_stride + stored_row)
