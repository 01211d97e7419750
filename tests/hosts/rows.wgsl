EXPORT

@group(0) @binding(0) var<storage, read> table: array<array<f32, INPUTS>>;
@group(0) @binding(1) var<storage, read_write> results: array<array<f32, OUTPUTS>>;

@compute @workgroup_size(1)
fn main(@builtin(global_invocation_id) row: vec3<u32>) {
    var y: array<f32, OUTPUTS>;
    predict(table[row.x], &y);
    results[row.x] = y;
}
